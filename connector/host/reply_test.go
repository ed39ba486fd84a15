package host_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// A parcel is a reply that calls onPacking whenever it is encoded.
type parcel struct{ Text string }

var onPacking func()

func (p parcel) MarshalBinary() ([]byte, error) {
	onPacking()
	return []byte(p.Text), nil
}

func (p *parcel) UnmarshalBinary(data []byte) error {
	p.Text = string(data)
	return nil
}

func TestAReplyThatAClosedWorkerCouldNotSendComesFromItsSuccessor(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	echo := func() (*stream.Job, *host.Service[string, parcel]) {
		job := stream.NewJob("echo")
		service := host.NewService[string, parcel](job, "echo")
		service.Reply(stream.Map(service.Requests(), func(m host.Message[string]) host.Message[parcel] {
			return host.Message[parcel]{ID: m.ID, Value: parcel{m.Value}}
		}))
		return job, service
	}
	cfg := config(t.TempDir())
	cfg.Listen, cfg.Workers, cfg.Parallelism, cfg.CoordinatorOnly = "127.0.0.1:0", 2, 1, true
	job, service := echo()
	coordinator := start(t, job, cfg)
	cfg.Coordinator, cfg.CoordinatorOnly = coordinator.Engine().Addr(), false
	workers := map[string]*reprise.Execution{}
	for i := range cfg.Workers {
		cfg.Name = fmt.Sprint("worker", i)
		job, _ := echo()
		workers[cfg.Name] = start(t, job, cfg)
	}

	var packings atomic.Int32
	onPacking = func() {
		// The first is for the sink, and the second for the way to the caller.
		if packings.Add(1) == 2 {
			chains := coordinator.Status().Chains
			assert.NoError(t, workers[chains[len(chains)-1].Tasks[0].Worker].Close())
		}
	}
	reply, err := service.Call(ctx, "hello")
	require.NoError(t, err)
	assert.Equal(t, "hello", reply.Text)
	assert.Len(t, coordinator.Status().Recoveries, 1)
}

func TestAWindowInTheTaskOfItsInputHoldsBackNeitherPushesNorResults(t *testing.T) {
	job, out := stream.NewJob("windows"), &list[stream.Result[struct{}, int64]]{}
	in := host.NewInput[int](job, "in")
	dated := in.Stream().EventTime(func(n int) time.Time { return time.Unix(int64(n), 0) }, 0)
	stream.Count(dated.Window(stream.Tumbling(time.Second)), "count").To("out", out.sink()).CommitImmediately()
	cfg := defaults(t.TempDir())
	cfg.Parallelism, cfg.CheckpointInterval = 1, time.Hour
	start(t, job, cfg)
	for n := range 5 {
		push(t, in, n)
		out.await(t, n)
	}
}
