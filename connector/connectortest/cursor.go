package connectortest

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/operator/source"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// fullBatch is the most room that the engine gives a read.
const fullBatch = 1024

// A reader drives a stream.Reader as a task does: after a call that gives nothing, it
// asks again only when it is woken or the time that it was told has passed.
type reader[T any] struct {
	*sourceTrial[T]
	raw      stream.Reader[T]
	instance stream.Instance
	cancel   context.CancelFunc
	closeRaw func() error
	woken    chan struct{}
	// retry is the shortest wait asked for since the last one, or 0.
	retry      time.Duration
	progressed time.Time

	slots map[string]int
	// starts has the positions of the splits that a listing has resumed.
	starts map[string][]byte
	final  bool
}

func (s *sourceTrial[T]) open(subtask, parallelism int) *reader[T] {
	s.incarnations++
	ctx, cancel := context.WithCancel(context.Background())
	s.Cleanup(cancel)
	r := &reader[T]{
		sourceTrial: s, instance: instance(subtask, parallelism, s.incarnations), cancel: cancel,
		woken: make(chan struct{}, 1), slots: map[string]int{}, starts: map[string][]byte{},
	}
	r.instance.Wake = func() {
		select {
		case r.woken <- struct{}{}:
		default:
		}
	}
	r.instance.Known = r.known
	s.must("Open", func() (err error) { r.raw, err = s.source.Open(ctx, r.instance); return err })
	r.closeRaw, r.progressed = s.closer("Reader.Close", cancel, r.raw.Close), time.Now()
	return r
}

func (r *reader[T]) close(open ...*cursor[T]) {
	r.cancel()
	for _, c := range open {
		c.close()
	}
	if err := r.closeRaw(); err != nil {
		r.Fatalf("Reader.Close failed: %v", err)
	}
}

func (r *reader[T]) retryAfter(d time.Duration) {
	if d > 0 && (r.retry == 0 || d < r.retry) {
		r.retry = d
	}
}

func (r *reader[T]) wait(complaint string) {
	left := r.patience - time.Since(r.progressed)
	if left <= 0 {
		r.Fatalf("%s", complaint)
	}
	var retry <-chan time.Time
	if r.retry > 0 {
		retry, r.retry = time.After(min(r.retry, left/2)), 0
	}
	select {
	case <-r.woken:
	case <-retry:
	case <-time.After(left):
		if retry == nil {
			r.Fatalf("%s (it calls neither Wake nor RetryAfter)", complaint)
		}
	}
}

func (r *reader[T]) known() (progress []stream.Progress) {
	for name, slot := range r.slots {
		progress = append(progress, stream.Progress{Name: name, Slot: slot, Position: r.starts[name]})
	}
	return progress
}

// list returns the splits that are new.
func (r *reader[T]) list() (found []stream.Split) {
	if r.final {
		return nil
	}
	var listing stream.Listing
	r.must("Splits", func() (err error) { listing, err = r.raw.Splits(); return err })
	listing.Resume = slices.DeleteFunc(slices.Clone(listing.Resume), func(sp stream.Split) bool { return !r.instance.Owns(sp.Slot) })
	for _, sp := range listing.Resume {
		if _, known := r.slots[sp.Name]; !known {
			r.starts[sp.Name] = bytes.Clone(sp.Start)
		}
	}
	for _, sp := range slices.Concat(listing.Splits, listing.Resume) {
		if slot, known := r.slots[sp.Name]; !known {
			r.slots[sp.Name], found, r.progressed = sp.Slot, append(found, sp), time.Now()
		} else if slot != sp.Slot {
			r.Fatalf("split %q is listed with slot %d and with slot %d", sp.Name, slot, sp.Slot)
		}
	}
	r.final = listing.Final
	if !r.final && listing.Retry > 0 {
		r.retryAfter(listing.Retry)
	} else if !r.final {
		r.retryAfter(time.Second)
	}
	return found
}

// A stop is a position, with the number of records before it.
type stop struct {
	index    int
	position []byte
}

// A cursor is an open split.
type cursor[T any] struct {
	reader    *reader[T]
	split     *split
	raw       stream.SplitReader[T]
	closeRaw  func() error
	from      stop
	next      int
	witnessed uint64
	ended     bool
}

func (r *reader[T]) openSplit(sp *split, from stop) *cursor[T] {
	c := &cursor[T]{reader: r, split: sp, from: from, next: from.index}
	if from.index > 0 {
		c.witnessed = sp.entries[from.index-1].witnessed
	}
	r.must("OpenSplit of "+c.String(), func() (err error) {
		c.raw, err = r.raw.OpenSplit(sp.Name, bytes.Clone(from.position))
		return err
	})
	c.closeRaw, r.progressed = r.closer("SplitReader.Close", func() {}, c.raw.Close), time.Now()
	return c
}

func (c *cursor[T]) String() string {
	if len(c.from.position) == 0 {
		return fmt.Sprintf("split %q", c.split.Name)
	}
	return fmt.Sprintf("split %q, resumed after %d records", c.split.Name, c.from.index)
}

func (c *cursor[T]) close() {
	if err := c.closeRaw(); err != nil {
		c.reader.Fatalf("SplitReader.Close of %v failed: %v", c, err)
	}
}

// read fills one batch. A replay adds to a batch that has records, which must last.
func (c *cursor[T]) read(room int, replay bool) []entry {
	r := c.reader
	raw := &source.Batch[T]{Witnessed: c.witnessed, Watermark: task.MinTime, Replaying: replay}
	limits := []int{room}
	if replay {
		limits = []int{1, room}
	}
	for _, raw.Limit = range limits {
		if !raw.Ended && len(raw.Records) < raw.Limit {
			r.must("Read of "+c.String(), func() error { return c.raw.Read(batchOver(raw)) })
		}
		if len(raw.Records) > raw.Limit {
			r.Fatalf("%v gives %d records to a batch with room for %d", c, len(raw.Records), raw.Limit)
		}
	}
	entries := make([]entry, len(raw.Records))
	for i := range entries {
		entries[i] = entry{offset: raw.Offset(i), key: r.key(&raw.Records[i]), witnessed: raw.Witnessed}
	}
	for _, bad := range raw.Bad {
		if bad.Index < 0 {
			r.Fatalf("%v rejects a record before it has added one", c)
		}
		entries[bad.Index].key, entries[bad.Index].rejected = bad.Text, true
	}
	if len(entries) > 0 {
		var place string
		r.must("Place", func() error { place = c.raw.Place(raw.Offset(0)); return nil })
		r.progressed = time.Now()
		if place == "" {
			r.Fatalf("%v has no Place for the offset %d", c, raw.Offset(0))
		}
	} else {
		r.retryAfter(raw.Retry)
	}
	c.witnessed, c.ended = raw.Witnessed, raw.Ended
	return entries
}

// advance reads one batch, compares it with the first reading, and returns its length.
func (c *cursor[T]) advance(room int, replay bool) int {
	if c.ended {
		return 0
	}
	r, want, entries := c.reader, c.split.entries, c.read(room, replay)
	for i, got := range entries {
		if c.next == len(want) {
			r.Fatalf("%v gives more than the %d records of its first reading", c, len(want))
		}
		switch first := want[c.next]; {
		case got.key != first.key || got.rejected != first.rejected:
			r.Fatalf("%v, in batches of %d: record %d is %s, but was %s", c, room, c.next, r.show(got), r.show(first))
		case got.offset != first.offset:
			r.Fatalf("%v, in batches of %d: record %d has the offset %d, but had %d", c, room, c.next, got.offset, first.offset)
		case i == len(entries)-1 && got.witnessed != first.witnessed:
			r.Fatalf("%v, in batches of %d: Witness was shown other bytes than before, by record %d", c, room, c.next)
		}
		c.next++
	}
	if c.ended && c.next < len(want) {
		r.Fatalf("%v ends after %d of its %d records", c, c.next, len(want))
	}
	return len(entries)
}

func (r *reader[T]) show(e entry) string {
	if e.rejected {
		return fmt.Sprintf("the rejected %.200q", e.key)
	}
	return r.describe(e.key)
}

// finish reads the rest of the split, and returns the positions before and after each
// read.
func (c *cursor[T]) finish(room func() int, replay bool) []stop {
	stops := []stop{c.stop()}
	for !c.ended {
		n := c.advance(room(), replay)
		stops = append(stops, c.stop())
		switch rest := len(c.split.entries) - c.next; {
		case n > 0 || c.ended:
		case rest > 0:
			c.reader.wait(fmt.Sprintf("%v withholds its last %d records", c, rest))
		case c.reader.unbounded:
			return stops
		default:
			c.reader.wait(fmt.Sprintf("%v does not end", c))
		}
	}
	return stops
}

func (c *cursor[T]) stop() stop {
	const prefix = "kept"
	var position []byte
	c.reader.must("Position", func() error { position = c.raw.Position([]byte(prefix)); return nil })
	position, kept := bytes.CutPrefix(position, []byte(prefix))
	if !kept {
		c.reader.Fatalf("Position of %v does not append to dst", c)
	}
	return stop{c.next, position}
}

// batchOver makes a stream.Batch, for which package stream has no need to export a way.
func batchOver[T any](raw *source.Batch[T]) *stream.Batch[T] {
	batch := new(stream.Batch[T])
	field := reflect.ValueOf(batch).Elem().FieldByName("raw")
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(raw))
	return batch
}
