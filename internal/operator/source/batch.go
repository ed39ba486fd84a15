package source

import (
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A Batch is what one read of a split yields. The fields are exported for
// package stream, whose Batch is this type with the connectors' methods.
type Batch[T any] struct {
	Records []T
	offsets offsets
	// Bad lists the records that could not be decoded, in order.
	Bad []BadRecord
	// Limit is the most records that the batch may hold, bad ones included.
	Limit int
	// Witnessed is a running hash of the raw bytes that the reader has shown.
	Witnessed uint64
	// Watermark is the reader's own, for the records after these.
	Watermark int64
	// Logged is what a reader that cannot read again needs in a replay.
	Logged []byte

	Replaying bool
	Ended     bool
	Fetching  bool
	CaughtUp  bool
	Retry     time.Duration
}

// A BadRecord stands in for the record at Index of a batch.
type BadRecord struct {
	Index int
	Text  string
	Cause error
}

// Add appends a zero record. Clearing them all at once, in reset, is the cheaper way.
func (b *Batch[T]) Add(offset int64) *T {
	n := len(b.Records)
	if n == cap(b.Records) {
		b.Records = append(b.Records, *new(T))
	}
	b.Records = b.Records[:n+1]
	b.offsets.add(n, offset, 1)
	return &b.Records[n]
}

// AddMany is Add for records with consecutive offsets.
func (b *Batch[T]) AddMany(offset int64, count int) []T {
	n := len(b.Records)
	b.Records = slices.Grow(b.Records, count)[:n+count]
	b.offsets.add(n, offset, count)
	return b.Records[n:]
}

// Offset returns a record's place in its split.
func (b *Batch[T]) Offset(index int) int64 { return b.offsets.at(index) }

// Witness folds one record's raw bytes into the batch's hash.
func (b *Batch[T]) Witness(raw []byte) { b.Witnessed = operator.Mix(b.Witnessed, xxh3.Hash(raw)) }

// sum identifies the batch's records, however many reads it took to get them.
func (b *Batch[T]) sum() uint64 {
	first, second := b.offsets.sums(len(b.Records))
	return operator.Mix(operator.Mix(b.Witnessed, first), second)
}

// check finds the mistakes of a split's reader, which a restart would only repeat.
func (b *Batch[T]) check(split string) error {
	switch {
	case len(b.Records) > b.Limit:
		return operator.PermanentError{Err: fmt.Errorf("split %q gave %d records to a batch with room for %d", split, len(b.Records), b.Limit)}
	case len(b.Bad) > 0 && b.Bad[0].Index < 0:
		return operator.PermanentError{Err: fmt.Errorf("split %q rejected a record before it had added one", split)}
	}
	return nil
}

func (b *Batch[T]) reset() {
	clear(b.Records)
	*b = Batch[T]{Records: b.Records[:0], offsets: offsets{runs: b.offsets.runs[:0]}, Watermark: task.MinTime}
}
