package clustertest

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/stretchr/testify/require"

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
	cmd    *exec.Cmd
	orders io.Writer
	gone   chan struct{}

	report         report
	doomed, exited bool
}

// Start starts a process, with an empty folder of its own.
func (w *Worker) Start() {
	c := w.cluster
	program, err := os.Executable()
	require.NoError(c.t, err)
	text, err := json.Marshal(role{c.ledgerAddr, w.Settings})
	require.NoError(c.t, err)
	p := &process{cmd: exec.Command(program), gone: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stderr = c.t.TempDir(), c.log
	p.cmd.Env = append([]string{roleVariable + "=" + string(text), "TMPDIR=" + p.cmd.Dir, "GORACE=atexit_sleep_ms=0"}, w.Env...)
	p.orders, err = p.cmd.StdinPipe()
	require.NoError(c.t, err)
	reports, err := p.cmd.StdoutPipe()
	require.NoError(c.t, err)
	c.Note("start", w.Name)
	if w.Host != nil {
		require.NoError(c.t, w.Host.Start(p.cmd))
	} else {
		require.NoError(c.t, p.cmd.Start())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w.process, c.processes = p, append(c.processes, p)
	go c.follow(p, reports)
}

func (c *Cluster) follow(p *process, reports io.Reader) {
	defer close(p.gone)
	for decoder := json.NewDecoder(reports); ; {
		var next report
		if decoder.Decode(&next) != nil {
			break
		}
		c.mu.Lock()
		p.report = next
		if next.Status.Coordinator != "" {
			c.terms[next.Status.Term] = next.Status
		}
		c.mu.Unlock()
	}
	_ = p.cmd.Wait() // The state says how it ended.
	c.mu.Lock()
	defer c.mu.Unlock()
	p.exited = true
	if !p.doomed && c.failure == "" && (!c.order.Final || !p.cmd.ProcessState.Success()) {
		c.failure = "a worker ended by itself: " + p.cmd.ProcessState.String()
	}
}

// Kill sends SIGKILL, and returns when the process is dead.
func (w *Worker) Kill() { w.end("kill", syscall.SIGKILL) }

// Drain sends SIGTERM, and returns when the process has drained and ended.
func (w *Worker) Drain() {
	w.end("drain", syscall.SIGTERM)
	if state := w.process.cmd.ProcessState; !state.Success() {
		require.FailNow(w.cluster.t, w.Name+" did not drain: "+state.String())
	}
}

func (w *Worker) end(what string, signal syscall.Signal) {
	c, p := w.cluster, w.process
	c.Note(what, w.Name)
	c.mu.Lock()
	p.doomed = true
	c.mu.Unlock()
	require.NoError(c.t, p.cmd.Process.Signal(signal))
	c.Await(w.Name+" to end", func() bool { return !w.running() })
}

func (w *Worker) running() bool {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	return w.process != nil && !w.process.exited
}
