package clustertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/netns"
)

const (
	// waitLimit is how long anything may take, on a busy machine.
	waitLimit = time.Minute
	// shownLogBytes is how much of the workers' log a failed test shows.
	shownLogBytes = 64 << 10
)

// Options describe a cluster.
type Options struct {
	Workers int
	// Rate is how many numbers are fed each second, in one portion for each Tick.
	Rate int
	Tick time.Duration
	// Settings go to every worker.
	Settings map[string]string
	// Network, if set, gets a host for each worker. Without it they run on loopback, as
	// cluster.peers with one checkpoint folder.
	Network *netns.Network
}

// A Cluster is a job's workers, its input and its output.
type Cluster struct {
	Workers []*Worker

	t          testing.TB
	log        *os.File
	target     *target
	targetAddr string

	mu        sync.Mutex
	feedState feedState
	processes []*process
	// terms holds the last status that each coordinator gave.
	terms map[uint64]reprise.Status
}

// New returns a cluster whose workers have not started.
func New(t testing.TB, o Options) *Cluster {
	c := &Cluster{t: t, feedState: feedState{Tick: cmp.Or(o.Tick, 10*time.Millisecond)}, terms: map[uint64]reprise.Status{}}
	c.log = childtest.Log(t, shownLogBytes)
	for i := range o.Workers {
		w := &Worker{cluster: c, Name: fmt.Sprint("worker", i)}
		w.Settings = map[string]string{"worker.name": w.Name, "cluster.workers": fmt.Sprint(o.Workers), "memory": "32MiB"}
		maps.Copy(w.Settings, o.Settings)
		c.Workers = append(c.Workers, w)
	}
	listener, err := c.layOut(o.Network).Listen()
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c.targetAddr = listener.Addr().String()
	c.target, err = serveTarget(listener)
	require.NoError(t, err)
	go c.feed(o.Rate)
	return c
}

// layOut gives the workers their addresses, and returns the test's own host.
func (c *Cluster) layOut(network *netns.Network) *netns.Host {
	if network != nil {
		for _, w := range c.Workers {
			var err error
			w.Host, err = network.Add()
			require.NoError(c.t, err)
			w.Settings["cluster.listen"] = w.Host.IP + ":7400"
		}
		return network.Hub
	}
	var peers []string
	for _, w := range c.Workers {
		addr := childtest.Address(c.t)
		w.Settings["cluster.listen"], peers = addr, append(peers, addr)
	}
	state := c.t.TempDir()
	for _, w := range c.Workers {
		w.Settings["cluster.peers"], w.Settings["state.dir"] = strings.Join(peers, ","), state
	}
	return nil
}

// feed releases numbers from the time that the job first runs.
func (c *Cluster) feed(rate int) {
	var began time.Time
	for tick := time.Tick(c.feedState.Tick); c.t.Context().Err() == nil; <-tick {
		if began.IsZero() && c.Status().Running {
			began = time.Now()
		}
		c.mu.Lock()
		if !began.IsZero() && !c.feedState.Final {
			c.feedState.Limit = int64(time.Since(began).Seconds() * float64(rate))
		}
		text, _ := json.Marshal(c.feedState)
		running := c.running()
		c.mu.Unlock()
		for _, p := range running {
			_, _ = p.Input.Write(text) // It may have just died.
		}
	}
}

// running needs the lock.
func (c *Cluster) running() []*process {
	return slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool { return p.Ended() })
}

// Start starts every worker, and waits until the job is stable.
func (c *Cluster) Start() {
	for _, w := range c.Workers {
		w.Start()
	}
	c.AwaitStable(c.Workers...)
}

// Note adds a line to the workers' log.
func (c *Cluster) Note(words ...string) {
	_, _ = fmt.Fprintf(c.log, "time=%s TEST: %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), strings.Join(words, " "))
}

// Await returns once a condition holds. No worker may end by itself meanwhile.
func (c *Cluster) Await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(5 * time.Millisecond) {
		held := holds()
		require.Emptyf(c.t, c.unexpectedEnd(), "while waiting for %s", what)
		if held {
			return
		}
		if time.Now().After(deadline) {
			require.FailNowf(c.t, "waited in vain for "+what, "%+v", c.Status())
		}
	}
}

// Finish ends the input, waits for every worker to end, and checks the output. It returns
// how many numbers there were.
func (c *Cluster) Finish() int64 {
	c.t.Helper()
	c.Note("end the input")
	require.Empty(c.t, c.unexpectedEnd())
	c.mu.Lock()
	c.feedState.Final = true
	numbers, running := c.feedState.Limit, c.running()
	c.mu.Unlock()
	c.Await("the job to end", func() bool { return !slices.ContainsFunc(running, func(p *process) bool { return !p.Ended() }) })
	require.Positive(c.t, numbers)
	require.NoError(c.t, checkRows(c.target.committed(), numbers))
	return numbers
}

// unexpectedEnd describes a process that has ended by itself, unless it did so cleanly after the input.
func (c *Cluster) unexpectedEnd() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.processes {
		if p.Ended() && !p.signalled && (!c.feedState.Final || !p.Wait().Success()) {
			return "a worker ended by itself: " + p.Wait().String()
		}
	}
	return ""
}
