package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A batch is what one task of a sink has prepared for one checkpoint.
type batch struct {
	// lane is set by the sinks that append.
	step, lane         string
	subtask            int
	epoch, incarnation uint64
	rows               []item
	persisted          bool
}

// A sink commits in two phases, as one that writes files does.
type sink[T any] struct {
	w   *world
	row func(*T) item
}

func (s sink[T]) Open(_ context.Context, instance stream.Instance) (stream.Writer[T], error) {
	return &writer[T]{sink: s, Instance: instance}, s.w.openSink(instance)
}

// openSink is how the simulator sees that a lost task has its log, and begins its replay.
func (w *world) openSink(instance stream.Instance) error {
	if p := w.current; !p.dead && instance.Incarnation > p.node.View().Generation {
		w.replaying = p
		w.fire(OnReplay)
	}
	return w.connectorCall()
}

type writer[T any] struct {
	sink[T]
	stream.Instance
	rows []item
}

func (s *writer[T]) Write(record *T, _ time.Time) error {
	s.rows = append(s.rows, s.row(record))
	if s.w.externalSystems.failIn > 0 && s.w.oneIn(4) {
		return s.w.connectorCall()
	}
	return nil
}

func (s *writer[T]) Prepare(epoch uint64) (stream.Prepared, error) {
	w := s.w
	if epoch > w.externalSystems.lastBarrier {
		w.externalSystems.lastBarrier, w.recovering = epoch, false
		w.fire(OnBarrier)
	}
	if err := w.connectorCall(); err != nil || len(s.rows) == 0 {
		return stream.Prepared{}, err
	}
	name := fmt.Sprintf("%s/%d/%d/%d", s.Step, s.Subtask, s.Incarnation, epoch)
	b := &batch{step: s.Step, subtask: s.Subtask, epoch: epoch, incarnation: s.Incarnation, rows: s.rows}
	w.externalSystems.staged[name], s.rows = b, nil
	return stream.Prepared{Data: []byte(name), Persist: func() error {
		err := w.connectorCall()
		b.persisted = err == nil
		return err
	}}, nil
}

func (s *writer[T]) Commit(pending stream.Pending) error {
	w, name := s.w, string(pending.Data)
	if err := w.connectorCall(); err != nil || w.externalSystems.committed[name] != nil {
		return err
	}
	b := w.externalSystems.staged[name]
	if b == nil || !b.persisted {
		w.violate("a completed checkpoint holds the output %s, which was discarded or never synced", name)
		return nil
	}
	w.commit(name, b)
	delete(w.externalSystems.staged, name)
	return nil
}

func (w *world) commit(name string, b *batch) {
	w.tracef("%s commits %s: %d rows", w.current.name, name, len(b.rows))
	w.count(Rows, len(b.rows))
	for _, row := range b.rows {
		w.digest(row.ID, row.Sum)
	}
	w.externalSystems.committed[name] = b
}

func (s *writer[T]) Discard() error {
	if err := s.w.connectorCall(); err != nil {
		return err
	}
	maps.DeleteFunc(s.w.externalSystems.staged, func(_ string, b *batch) bool {
		return b.step == s.Step && s.Owns(b.subtask) && b.incarnation < s.Incarnation
	})
	return nil
}

func (s *writer[T]) Close() error { return nil }

// rows returns a sink's committed output, each task's in the order of its writing.
func (o *externalSystems) rows(step string) []item {
	return o.rowsOf(step, func(*batch) bool { return true })
}

func (o *externalSystems) rowsOf(step string, keep func(*batch) bool) (rows []item) {
	var batches []*batch
	for _, b := range o.committed {
		if b.step == step && keep(b) {
			batches = append(batches, b)
		}
	}
	slices.SortFunc(batches, func(a, b *batch) int {
		return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.subtask, b.subtask), cmp.Compare(a.incarnation, b.incarnation))
	})
	for _, b := range batches {
		rows = append(rows, b.rows...)
	}
	return rows
}
