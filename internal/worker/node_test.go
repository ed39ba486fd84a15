package worker

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/stream"
)

// startNode runs, in one process, a job that shuffles what is pushed to it and passes it to out.
func startNode(t *testing.T, onLog func(*Node), out chan<- int) (*Node, *host.Input[int]) {
	job := stream.NewJob("test")
	input := host.NewInput[int](job, "input")
	input.Stream().Rebalance().To("out", host.Callback(func(_ context.Context, _ string, n int) error {
		out <- n
		return nil
	}))
	compile := (*dag.Job)(job).Compile
	graph, err := compile(2)
	require.NoError(t, err)
	var node *Node
	runtime, s := sched.NewGoroutines(nil, func(err error) { t.Error(err) }), settings.Default()
	s.SinkCommit = settings.CommitImmediately
	node, err = New(Config{
		Topology: topology.New(graph), Compile: compile, Settings: s, Runtime: runtime, Leader: &LeaderConfig{Workers: 1},
		Repository: checkpoint.NewRepository(checkpoint.Folder(disk.OS, t.TempDir()), graph, state.MemoryBackend(state.NewBudget(1<<26))),
		Logger:     slog.New(onRecord(func() { onLog(node) })),
	})
	require.NoError(t, err)
	node.Start()
	t.Cleanup(func() {
		node.Stop(ErrClosed)
		runtime.Wait()
		assert.NoError(t, node.Release())
	})
	return node, input
}

func TestRecordsFlowWhileTheNodesLockIsHeld(t *testing.T) {
	out := make(chan int, 1)
	node, input := startNode(t, func(*Node) {}, out)
	roundTrip := func(n int) {
		require.NoError(t, input.Push(t.Context(), n))
		require.Equal(t, n, <-out)
	}
	// Once every task has had a record, all have started.
	for n := range 20 {
		roundTrip(n)
	}
	node.mu.Lock()
	defer node.mu.Unlock()
	for n := range 20 {
		roundTrip(n)
	}
}

// onRecord is a slog.Handler that calls a function.
type onRecord func()

func (h onRecord) Enabled(context.Context, slog.Level) bool  { h(); return true }
func (h onRecord) Handle(context.Context, slog.Record) error { h(); return nil }
func (h onRecord) WithAttrs([]slog.Attr) slog.Handler        { return h }
func (h onRecord) WithGroup(string) slog.Handler             { return h }

func TestTheLogsHandlerMayCallTheNode(t *testing.T) {
	running := make(chan struct{})
	sawRunning := sync.OnceFunc(func() { close(running) })
	startNode(t, func(node *Node) {
		if node != nil && node.Status().View != nil {
			sawRunning()
		}
	}, nil)
	<-running
}
