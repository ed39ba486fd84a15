// Package statetest has a job whose right output is known, for the tests and
// benchmarks that run stores, savepoints and upgrades on the real engine.
package statetest

import (
	"context"
	"encoding/binary"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// Splits is how many splits a Feed has. Number n is in split n modulo Splits.
const Splits = 4

// A Feed is a source of the numbers from 0 up to its total. Use one for each run.
type Feed struct {
	total    int64
	released atomic.Int64
	next     [Splits]atomic.Int64
	// From number pacedFrom on, one comes every interval.
	pacedFrom int64
	interval  time.Duration
}

// NewFeed returns a feed that holds back the numbers from released on.
func NewFeed(released, total int64) *Feed {
	f := &Feed{total: total}
	f.Release(released)
	return f
}

// Paced limits how many numbers a second are read, from the given one on.
func (f *Feed) Paced(from int64, perSecond int) *Feed {
	f.pacedFrom, f.interval = from, time.Second/time.Duration(perSecond)
	return f
}

// Release lets the numbers below a limit be read. At the total, the input ends.
func (f *Feed) Release(limit int64) { f.released.Store(limit) }

// Reached reports whether this process has read all numbers below a limit.
func (f *Feed) Reached(limit int64) bool {
	for i := range f.next {
		if f.next[i].Load() < limit {
			return false
		}
	}
	return true
}

// Drained reports whether this process has read all that is released.
func (f *Feed) Drained() bool { return f.Reached(f.released.Load()) }

// Open implements stream.Source.
func (f *Feed) Open(_ context.Context, instance stream.Instance) (stream.Reader[int64], error) {
	return reader{f, instance.Elapsed}, nil
}

type reader struct {
	feed    *Feed
	elapsed func() time.Duration
}

func (reader) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for slot := range Splits {
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(slot), Slot: slot})
	}
	return listing, nil
}

func (r reader) OpenSplit(name string, position []byte) (stream.SplitReader[int64], error) {
	slot, err := strconv.Atoi(name)
	s := &split{reader: r, slot: slot, next: int64(slot)}
	if len(position) > 0 {
		s.next, _ = binary.Varint(position)
	}
	return s, err
}

func (reader) Close() error { return nil }

type split struct {
	reader
	slot int
	next int64
	// Once pacing, number n is due at origin + n*interval.
	pacing bool
	origin time.Duration
}

func (s *split) Read(batch *stream.Batch[int64]) error {
	limit := s.feed.total
	if !batch.Replay() {
		limit = min(limit, s.feed.released.Load(), s.due())
	}
	for ; s.next < limit && batch.Room() > 0; s.next += Splits {
		*batch.Add(s.next) = s.next
	}
	s.feed.next[s.slot].Store(s.next)
	if s.next >= s.feed.total && s.feed.released.Load() >= s.feed.total {
		batch.End()
	}
	batch.RetryAfter(2 * time.Millisecond)
	return nil
}

// due returns the first number that the pace holds back.
func (s *split) due() int64 {
	f := s.feed
	switch {
	case f.interval == 0:
		return f.total
	case s.next < f.pacedFrom:
		return f.pacedFrom
	case !s.pacing:
		s.pacing, s.origin = true, s.elapsed()-time.Duration(s.next)*f.interval
	}
	return int64((s.elapsed() - s.origin) / f.interval)
}

func (s *split) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }

func (*split) Place(offset int64) string { return "number " + strconv.FormatInt(offset, 10) }
