package operator_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/call"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

const (
	sourceInlet = iota
	callInlet
)

func echo(_ context.Context, b bid) (bid, error) {
	if b.Auction%2 == 1 {
		return b, errors.New("odd")
	}
	return b, nil
}

// everyStep is one chain with a step of each kind that decodes anything.
func everyStep(t testing.TB) plan.Vertex {
	value := stream.NewValueState[string]("value", stream.EventTTL(time.Hour))
	list := stream.NewListState[bid]("list", stream.EventTTL(time.Hour))
	fields := stream.NewMapState[string, bid]("fields", stream.EventTTL(time.Hour))
	logged := stream.NewLoggedCall(echo)
	touch := func(c *bidContext, b bid) error {
		value.Get(c)
		_, _ = slices.Collect(list.All(c)), maps.Collect(fields.All(c))
		if b.Second%2 == 1 {
			list.Clear(c)
			fields.Delete(c, "a")
			fields.Clear(c)
		}
		value.Set(c, "text")
		list.Append(c, b)
		fields.Put(c, "a", b)
		fields.Put(c, "b", b)
		c.SetTimer(c.Time().Add(time.Hour))
		c.Emit(b)
		_, err := logged.Do(c, bid{})
		return err
	}
	vertices, _ := compile(t, func(s bids) bids {
		few := s.Filter(func(b bid) bool { return b.Second%256 < 4 }).EventTime(bidTime, 0)
		processed := stream.Process(stream.KeyBy(few, func(bid) int64 { return 7 }), "process", touch, value, list, fields, logged,
			stream.OnTimer(func(*bidContext, stream.Timer) error { return nil }),
			stream.Every(time.Minute, func(c *bidContext, _ time.Time) error { _ = slices.Collect(c.Keys()); return nil }))
		return stream.Call(processed, "call", echo, stream.Fallback(func(b bid, _ error) (bid, error) { return b, nil }))
	})
	return vertices[0]
}

// underWay returns a chain that has state, timers, and calls to make.
func underWay(t testing.TB, vertex plan.Vertex) *host {
	h := open(t, vertex)
	h.step(sourceInlet)
	h.step(sourceInlet)
	require.NoError(t, h.err)
	return h
}

// carryOn uses all that the chain holds. Bad bytes may fail it, but not with a panic.
func (h *host) carryOn(t *testing.T) {
	for range 2 {
		h.step(sourceInlet)
		h.step(callInlet)
	}
	h.End()
	h.Snapshot(2)
	require.NotErrorAs(t, h.err, new(*operator.PanicError))
	require.NotErrorAs(t, h.err, new(runtime.Error))
}

func FuzzLoggedEvent(f *testing.F) {
	vertex := everyStep(f)
	h := open(f, vertex)
	for _, inlet := range []uint8{sourceInlet, sourceInlet, callInlet, callInlet, sourceInlet} {
		h.step(int(inlet))
		f.Add(inlet, bytes.Clone(h.event))
	}
	f.Fuzz(func(t *testing.T, inlet uint8, event []byte) {
		h := underWay(t, vertex)
		h.inlets[inlet%2].Apply(event)
		h.carryOn(t)
	})
}

func FuzzLoggedResult(f *testing.F) {
	vertex := everyStep(f)
	codec, err := encoding.NewCodec[call.Outcome[bid]]()
	require.NoError(f, err)
	f.Add(codec.Append(nil, &call.Outcome[bid]{Value: bid{Bidder: "ada"}}))
	f.Add(codec.Append(nil, &call.Outcome[bid]{Err: &call.LoggedError{Text: "odd", Causes: []uint64{1}}}))
	f.Fuzz(func(t *testing.T, result []byte) {
		var outcome call.Outcome[bid]
		if _, err := codec.Decode(result, &outcome, nil); err == nil && outcome.Err != nil && outcome.Err.Panicked {
			return // a logged panic is meant to be raised again
		}
		h := underWay(t, vertex)
		h.logged = append([]byte{}, result...)
		h.carryOn(t)
	})
}

func FuzzSnapshot(f *testing.F) {
	vertex := everyStep(f)
	snapshot := underWay(f, vertex).Snapshot(1).Steps
	names := slices.Sorted(maps.Keys(snapshot))
	for i, name := range names {
		f.Add(uint8(i), false, snapshot[name])
		f.Add(uint8(i), true, snapshot[name])
	}
	f.Fuzz(func(t *testing.T, step uint8, reshaped bool, data []byte) {
		restored := restoredFrom(snapshot, reshaped)
		restored.Steps[names[int(step)%len(names)]] = [][]byte{data}
		h, err := tryOpen(t, vertex, restored)
		require.NotErrorAs(t, err, new(*operator.PanicError))
		if err == nil {
			h.carryOn(t)
		}
	})
}

// FuzzStoredState replaces the first value of one table, and adds a timer.
func FuzzStoredState(f *testing.F) {
	vertex := everyStep(f)
	process := vertex.Steps[1]
	first := func(h *host, table uint8) (name string, key, value []byte) {
		h.WriteBack(true)
		name = process.Tables[int(table)%len(process.Tables)].Name
		h.store.Table(name).Scan(func(k, v []byte) bool {
			key, value = bytes.Clone(k), bytes.Clone(v)
			return false
		})
		return name, key, value
	}
	h := underWay(f, vertex)
	for table := range uint8(len(process.Tables)) {
		_, key, value := first(h, table)
		f.Add(table, value, key[2:])
		f.Add(table, []byte{0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f}, key[2:])
		f.Add(table, []byte{0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 2}, key[2:])
	}
	f.Fuzz(func(t *testing.T, table uint8, value, timer []byte) {
		h := underWay(t, vertex)
		name, key, _ := first(h, table)
		h.store.Table(name).Put(key, value)
		h.store.Timers(process.Timers[int(table)%len(process.Timers)].Name).Add(task.MaxTime-1, slices.Concat(key[:2], timer))
		h.carryOn(t)
	})
}

func FuzzRecord(f *testing.F) {
	vertices, written := compile(f, bids.Rebalance)
	codec, err := encoding.NewCodec[bid]()
	require.NoError(f, err)
	f.Add(codec.Append(nil, &bid{Auction: 1, Bidder: "ada"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, before := open(t, vertices[1]), *written
		h.Records(0, []int64{0}, [][]byte{data})
		require.Equal(t, h.err == nil, *written == before+1, "a record is either handled or refused")
	})
}
