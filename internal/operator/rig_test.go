package operator_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

type (
	bid struct {
		Auction, Second int64
		Bidder          string
	}
	bids = stream.Stream[bid]
)

func bidTime(b bid) time.Time { return time.Unix(b.Second, 0) }

func byAuction(s bids) stream.Keyed[int64, bid] {
	return stream.KeyBy(s, func(b bid) int64 { return b.Auction })
}

// endless is a source of one split that always has records.
type endless struct{ next int64 }

func (endless) Open(context.Context, stream.Instance) (stream.Reader[bid], error) {
	return endless{}, nil
}

func (endless) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "only"}}, Final: true}, nil
}

func (endless) OpenSplit(_ string, position []byte) (stream.SplitReader[bid], error) {
	next, _ := binary.Varint(position)
	return &endless{next}, nil
}

func (e *endless) Read(batch *stream.Batch[bid]) error {
	for ; batch.Room() > 0; e.next++ {
		*batch.Add(e.next) = bid{Auction: e.next % 100, Second: e.next}
	}
	return nil
}

func (e *endless) Position(dst []byte) []byte { return binary.AppendVarint(dst, e.next) }
func (endless) Place(offset int64) string     { return strconv.FormatInt(offset, 10) }
func (endless) Close() error                  { return nil }

// counting is a sink that counts its records.
type counting struct{ records *int }

func (c counting) Open(context.Context, stream.Instance) (stream.Writer[bid], error) { return c, nil }
func (c counting) Write(*bid, time.Time) error                                       { *c.records++; return nil }
func (counting) Prepare(uint64) (stream.Prepared, error) {
	return stream.Prepared{Data: []byte{1}}, nil
}
func (counting) Commit(stream.Pending) error { return nil }
func (counting) Discard() error              { return nil }
func (counting) Close() error                { return nil }

// A host is the task.Env of one chain. It hands what the chain sends straight to next.
type host struct {
	times   [1]int64
	records [1][]byte
	task.Chain
	store *state.Memory
	next  task.Chain
	err   error
	now   int64
	// logged, if set, stands in for the result of every logged call.
	logged []byte
	event  []byte
	inlets []task.Inlet
}

// hostEnv keeps the methods of task.Env apart from those of task.Chain.
type hostEnv struct{ *host }

func (e hostEnv) Output(int) task.Output       { return hostOutput{e.host} }
func (e hostEnv) Now() int64                   { return e.now }
func (hostEnv) Rand() uint64                   { return 1 << 40 }
func (hostEnv) Loaded(int) (task.Start, int64) { return 0, task.MinTime }
func (hostEnv) Skipped()                       {}
func (hostEnv) Elapsed() time.Duration         { return 0 }
func (hostEnv) Announce(int64)                 {}
func (hostEnv) Stabilize() uint64              { return 1 }
func (hostEnv) RequestCheckpoint()             {}
func (hostEnv) Stable() uint64                 { return 0 }
func (hostEnv) Live() bool                     { return true }
func (hostEnv) Slowest() int64                 { return task.MaxTime }
func (hostEnv) Count(string, int64)            {}
func (hostEnv) Go(work func())                 { work() }
func (hostEnv) Wake()                          {}

func (e hostEnv) Logged(call func() []byte) []byte {
	if e.logged != nil {
		return e.logged
	}
	return call()
}

func (e hostEnv) Fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

type hostOutput struct{ h *host }

func (hostOutput) Channels() int       { return 1 }
func (hostOutput) Tails() []*task.Tail { return nil }

func (o hostOutput) Record(_ int, at int64, data []byte) {
	o.h.times[0], o.h.records[0] = at, data
	o.h.next.Records(0, o.h.times[:], o.h.records[:])
}
func (o hostOutput) Watermark(w int64) { o.h.next.Watermark(w) }
func (hostOutput) Loaded(task.Start)   {}
func (hostOutput) Idle(bool)           {}
func (hostOutput) End()                {}

// compile returns the job's vertices at parallelism 1, and the count of its output.
func compile(t testing.TB, build func(bids) bids) ([]plan.Vertex, *int) {
	job, written := stream.NewJob("test"), new(int)
	build(stream.From(job, "in", endless{}).EventTime(bidTime, time.Second)).To("out", counting{written})
	graph, err := (*dag.Job)(job).Compile(1)
	require.NoError(t, err)
	return graph.Vertices, written
}

func tryOpen(t testing.TB, vertex plan.Vertex, restored plan.Restored) (h *host, err error) {
	h = &host{store: state.NewMemory(nil), now: 1}
	t.Cleanup(func() { require.NoError(t, h.store.Close()) })
	if h.Chain, err = vertex.Open(plan.Context{Env: hostEnv{h}, Parallelism: 1, Store: h.store, Restored: restored}); err == nil {
		h.inlets = h.Inlets()
		t.Cleanup(func() { require.NoError(t, h.Close()) })
	}
	return h, err
}

func open(t testing.TB, vertex plan.Vertex) *host {
	h, err := tryOpen(t, vertex, plan.Restored{})
	require.NoError(t, err)
	return h
}

// step applies an inlet's next event, if it has one, and leaves that in h.event.
func (h *host) step(inlet int) {
	h.event, _ = h.inlets[inlet].Poll(h.event[:0])
	if len(h.event) > 0 {
		h.inlets[inlet].Apply(h.event)
	}
}

func restoredFrom(snapshot map[string][]byte, reshaped bool) plan.Restored {
	restored := plan.Restored{Epoch: 1, Reshaped: reshaped, Steps: map[string][][]byte{}}
	for name, data := range snapshot {
		restored.Steps[name] = [][]byte{bytes.Clone(data)}
	}
	return restored
}
