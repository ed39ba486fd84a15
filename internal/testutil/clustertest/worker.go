package clustertest

import (
	"encoding/json"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/netns"
)

// A Worker is a name and an address, which one process after another can have.
type Worker struct {
	Name string
	// Settings go by key. They and Env count from the next Start.
	Settings map[string]string
	Env      []string
	// Host is nil on loopback.
	Host *netns.Host

	cluster *Cluster
	// process is the last that was started.
	process *process
}

// A process is one life of a worker. The cluster's lock guards what changes.
type process struct {
	*child.Process
	report    report
	signalled bool
}

// Start starts a process, with an empty folder of its own.
func (w *Worker) Start() {
	c, p, cmd := w.cluster, &process{}, child.Self()
	text, err := json.Marshal(role{c.targetAddr, w.Settings})
	require.NoError(c.t, err)
	cmd.Host, cmd.Dir, cmd.Stderr = w.Host, c.t.TempDir(), c.log
	cmd.Env = append([]string{roleVariable + "=" + string(text), "TMPDIR=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}, w.Env...)
	cmd.OnLine = func(line string) { c.takeReport(p, line) }
	c.Note("start", w.Name)
	p.Process = childtest.Start(c.t, cmd)
	c.mu.Lock()
	defer c.mu.Unlock()
	w.process, c.processes = p, append(c.processes, p)
}

func (c *Cluster) takeReport(p *process, line string) {
	var next report
	if json.Unmarshal([]byte(line), &next) != nil {
		return // A kill has cut it short.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.report = next
	if next.Status.Coordinator != "" {
		c.terms[next.Status.Term] = next.Status
	}
}

// Kill sends SIGKILL, and returns when the process is dead.
func (w *Worker) Kill() { w.end("kill", syscall.SIGKILL) }

// Drain sends SIGTERM, and returns when the process has drained and ended.
func (w *Worker) Drain() {
	w.end("drain", syscall.SIGTERM)
	if state := w.process.Wait(); !state.Success() {
		require.FailNow(w.cluster.t, w.Name+" did not drain: "+state.String())
	}
}

func (w *Worker) end(what string, signal syscall.Signal) {
	c, p := w.cluster, w.process
	c.Note(what, w.Name)
	require.False(c.t, p.Ended(), "%s has ended by itself", w.Name)
	c.mu.Lock()
	p.signalled = true
	c.mu.Unlock()
	require.NoError(c.t, p.Signal(signal))
	c.Await(w.Name+" to end", p.Ended)
}
