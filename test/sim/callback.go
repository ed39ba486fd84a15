package sim

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/connector/host"
	sinkstep "github.com/reprise-stream/reprise/internal/operator/sink"
	"github.com/reprise-stream/reprise/stream"
)

// A callback is a host.Callback. Each process has its own, since that remembers what it has delivered.
type callback[T any] struct {
	sink[T]
	// reply, if set, is called for every delivery. Like a Service's, such a sink remembers none.
	reply func(T)
	own   map[*process]stream.Sink[T]
}

// A delivery is the last call of a callback for one id.
type delivery struct {
	by  *process
	row identity
}

func newCallback[T any](s sink[T], reply func(T)) *callback[T] {
	return &callback[T]{sink: s, reply: reply, own: map[*process]stream.Sink[T]{}}
}

func (c *callback[T]) Open(ctx context.Context, instance stream.Instance) (stream.Writer[T], error) {
	p := c.w.current
	if err := c.w.openSink(instance); err != nil {
		return nil, err
	}
	if c.own[p] == nil || c.reply != nil {
		c.own[p] = host.Callback(func(_ context.Context, id string, record T) error { return c.deliver(instance.Step, id, record) })
	}
	return c.own[p].Open(ctx, instance)
}

// Delivered implements sink.Callback.
func (c *callback[T]) Delivered(lane string) uint64 {
	if c.reply != nil {
		return 0
	}
	return c.own[c.w.current].(sinkstep.Callback).Delivered(lane)
}

func (c *callback[T]) deliver(step, id string, record T) error {
	w, row := c.w, c.row(&record)
	if err := w.connectorCall(); err != nil {
		return err
	}
	now := delivery{w.current, identity{row.ID, row.Sum}}
	switch before, seen := w.externalSystems.delivered[id]; {
	case !seen:
		w.count(RowsCalledBack, 1)
		epoch := uint64(len(w.externalSystems.committed))
		w.commit(fmt.Sprint(id, "#", epoch), &batch{step: step, lane: id, epoch: epoch, rows: []item{row}})
	case before.row != now.row:
		w.violate("a callback got record %s again, with other contents", id)
	case c.reply == nil && (before.by == now.by || !before.by.failed() && !now.by.failed() && w.result.Counts[Count(FullDisk)] == 0):
		w.violate("a callback got record %s in %s and again in %s, though neither has failed", id, before.by.name, now.by.name)
	default:
		w.count(CallbacksRepeated, 1)
	}
	w.externalSystems.delivered[id] = now
	if c.reply != nil {
		c.reply(record)
	}
	return nil
}
