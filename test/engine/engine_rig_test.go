package engine_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
)

// A tap is a source of the numbers from 0 on, as far as the test lets it run.
type tap struct {
	limit  atomic.Int64
	closed atomic.Bool
}

func finiteTap(limit int64) *tap {
	t := &tap{}
	t.limit.Store(limit)
	t.closed.Store(true)
	return t
}

func (t *tap) Open(context.Context, stream.Instance) (stream.Reader[int64], error) { return t, nil }
func (*tap) Close() error                                                          { return nil }

func (*tap) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "only"}}, Final: true}, nil
}

func (t *tap) OpenSplit(_ string, position []byte) (stream.SplitReader[int64], error) {
	next, _ := binary.Varint(position)
	return &tapSplit{t, next}, nil
}

type tapSplit struct {
	*tap
	next int64
}

func (s *tapSplit) Read(batch *stream.Batch[int64]) error {
	closed, limit := s.closed.Load(), s.limit.Load()
	for ; s.next < limit && batch.Room() > 0; s.next++ {
		*batch.Add(s.next) = s.next
	}
	batch.RetryAfter(time.Millisecond)
	if closed && s.next == limit {
		batch.End()
	}
	return nil
}

func (s *tapSplit) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }
func (*tapSplit) Place(offset int64) string    { return fmt.Sprint("number ", offset) }

// A drain is a sink that counts what is written to it, and what is committed.
type drain[T any] struct {
	written atomic.Int64
	// batches maps each commit to its number of records.
	batches sync.Map
}

func (d *drain[T]) committed() (n int64) {
	for _, count := range d.batches.Range {
		n += count.(int64)
	}
	return n
}

func (d *drain[T]) Open(context.Context, stream.Instance) (stream.Writer[T], error) {
	return &drainWriter[T]{drain: d}, nil
}

type drainWriter[T any] struct {
	*drain[T]
	held int64
}

func (w *drainWriter[T]) Write(*T, time.Time) error {
	w.held++
	w.written.Add(1)
	return nil
}

func (w *drainWriter[T]) Prepare(uint64) (stream.Prepared, error) {
	defer func() { w.held = 0 }()
	return stream.Prepared{Data: binary.AppendVarint(nil, w.held)}, nil
}

func (w *drainWriter[T]) Commit(p stream.Pending) error {
	count, _ := binary.Varint(p.Data)
	w.batches.Store(fmt.Sprint(p.Epoch, "/", p.Subtask), count)
	return nil
}

func (*drainWriter[T]) Discard() error { return nil }
func (*drainWriter[T]) Close() error   { return nil }

// lean returns a Config with a small pool and no checkpoint before the end, under which Close
// stands in for a crash.
func lean(t *testing.T) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Memory, cfg.StateDir, cfg.CheckpointInterval, cfg.FailureTimeout = 4<<20, t.TempDir(), time.Hour, time.Minute
	cfg.CloseTimeout = 0
	return cfg
}

func launch(t *testing.T, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	engine, err := reprise.Start(t.Context(), job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// launchAll starts a coordinator, and as many workers as the Config asks for.
func launchAll(t *testing.T, job *stream.Job, cfg reprise.Config) (coordinator *reprise.Execution, workers []*reprise.Execution) {
	t.Helper()
	cfg.Listen, cfg.CoordinatorOnly = "127.0.0.1:0", true
	coordinator = launch(t, job, cfg)
	cfg.Coordinator, cfg.CoordinatorOnly = coordinator.Engine().Addr(), false
	for i := range cfg.Workers {
		cfg.Name = fmt.Sprint("worker", i)
		workers = append(workers, launch(t, job, cfg))
	}
	return coordinator, workers
}

func reach(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, time.Millisecond, what)
}
