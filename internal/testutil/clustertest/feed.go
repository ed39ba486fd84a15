package clustertest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// feedSplits divides evenly among three to six tasks.
const feedSplits = 60

// An order is what the test keeps telling each worker.
type order struct {
	// The numbers below Limit may be read. Final says that there will be no others.
	Limit int64
	Final bool
	// Hold keeps sources from opening, and so a recovery from ending.
	Hold bool
	// Tick is the time until the next order.
	Tick time.Duration
}

// A feed is a source of the numbers from 0 on, as far as the last order allows.
type feed struct{ last atomic.Pointer[order] }

func newFeed() *feed {
	f := &feed{}
	f.last.Store(&order{Hold: true, Tick: time.Millisecond})
	return f
}

// obey returns when the test is gone.
func (f *feed) obey(orders io.Reader) {
	for decoder := json.NewDecoder(orders); ; {
		next := new(order)
		if decoder.Decode(next) != nil {
			return
		}
		f.last.Store(next)
	}
}

func (f *feed) Open(ctx context.Context, _ stream.Instance) (stream.Reader[int64], error) {
	for o := f.last.Load(); o.Hold; o = f.last.Load() {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(o.Tick):
		}
	}
	return f, nil
}

func (*feed) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for slot := range feedSplits {
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(slot), Slot: slot})
	}
	return listing, nil
}

func (f *feed) OpenSplit(name string, position []byte) (stream.SplitReader[int64], error) {
	if len(position) > 0 {
		return &feedSplit{f, int64(binary.BigEndian.Uint64(position))}, nil
	}
	first, err := strconv.ParseInt(name, 10, 64)
	return &feedSplit{f, first}, err
}

func (*feed) Close() error { return nil }

type feedSplit struct {
	*feed
	next int64
}

func (s *feedSplit) Read(batch *stream.Batch[int64]) error {
	o := s.last.Load()
	for batch.Room() > 0 && s.next < o.Limit {
		*batch.Add(s.next) = s.next
		s.next += feedSplits
	}
	batch.RetryAfter(o.Tick)
	if o.Final && s.next >= o.Limit {
		batch.End()
	}
	return nil
}

func (s *feedSplit) Position(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(s.next))
}

func (*feedSplit) Place(offset int64) string { return fmt.Sprint("number ", offset) }
