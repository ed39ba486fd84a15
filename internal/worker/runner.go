package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// countEvery is how often a busy task's counters go to the coordinator.
const countEvery = 50 * time.Millisecond

// A runner drives one incarnation of a task, on a goroutine of its own: it brings
// the task its mail, and carries out the effects of each step.
type runner struct {
	node        *Node
	shape       *shape
	id          int
	incarnation uint64
	info        *topology.Task
	recovery    task.Recovery
	state       *replica
	lifetime    context.Context
	cancel      context.CancelFunc
	stopping    atomic.Bool

	// The node's lock guards these.
	wake              func()
	stopped, restored bool
	notBefore         time.Duration
	round             *replay.Round // nil once the log is gathered
	mail              []task.Mail
	inputs            []input // nil until the task exists
	outputs           []output
	reserved          reservation
	report            protocol.TaskReport
	cannotSpill       bool
	congested, hurry  bool
	hasAnnounced      bool
	asked, held       []*question
	// committed is ahead of the report's while notices are on their way.
	committed task.Epoch
	// quiet says that its sources and sinks are closed, which onQuiet waits for.
	quiet   bool
	onQuiet []func()
	securing
	resting
	inbox inbox
	// warning is set on any goroutine.
	warning atomic.Pointer[string]

	// These belong to the runner's goroutine.
	task *task.Task
	// spare is the other of two mailboxes.
	spare []task.Mail
	// sessions counts, for each output, the Opened and Closed that the task has had.
	sessions []int
	// lastSnapshot is the last that it took, or the one that it started from.
	lastSnapshot task.Epoch
	nextCount    time.Duration
	spilledBytes int64
}

func (n *Node) newRunner(id int, state *replica) *runner {
	a, info := n.view.Tasks[id], &n.topology.Tasks[id]
	r := &runner{
		node: n, shape: n.shape, id: id, incarnation: a.Incarnation, info: info, state: state,
		recovery:  n.recoveryOf(id, a.Incarnation),
		notBefore: n.cfg.Runtime.Elapsed() + a.Delay,
		outputs:   make([]output, len(info.Outputs)), sessions: make([]int, len(info.Outputs)),
		report:       protocol.TaskReport{Task: id, Incarnation: a.Incarnation, Gauges: protocol.Gauges{Watermark: task.MinTime}},
		lastSnapshot: n.view.Completed,
	}
	r.lifetime, r.cancel = context.WithCancel(context.Background())
	r.wake = n.cfg.Runtime.Spawn(r.step)
	// Even with no log to gather, a round waits until a callback's predecessor has noted how far it came.
	if r.recovery.Logs && a.Incarnation != n.view.Generation || n.edges.callbacks.ContainsInt(id) {
		r.round = n.newRound()
	}
	state.promote(n.view.Completed, func(err error) {
		r.restored = err == nil
		if err != nil {
			r.failed(classify(fmt.Errorf("task %s: restoring its state: %w", info.Name, err), protocol.Restart))
		}
		r.wake()
	})
	r.postOrders()
	r.postProgress()
	return r
}

// post queues mail. Credits bound how much there can be.
func (r *runner) post(m task.Mail) {
	r.mail = append(r.mail, m)
	if len(r.mail) == 1 {
		r.wake()
	}
}

// stop fences the task. Its goroutine closes it when it next looks.
func (r *runner) stop() {
	r.stopped = true
	for _, m := range r.mail {
		m.Frames.Release()
	}
	r.mail = nil
	r.unreserve()
	r.stopping.Store(true)
	r.cancel()
	r.wake()
}

// failed reports a fault. The task then waits to be stopped.
func (r *runner) failed(fault protocol.Fault) {
	if r.report.Fault.Action == protocol.NoAction && !r.stopped {
		r.report.Fault = fault
		r.node.touch()
	}
}

// classify finds the remedy for an error, or else gives it the usual one.
func classify(err error, usual protocol.Action) protocol.Fault {
	var (
		connector *task.ConnectorError
		lost      *task.LostFramesError
		orphan    *replay.OrphanError
		diverged  *replay.DivergedError
		doubt     *task.DoubtError
	)
	switch {
	case lasting(err):
		usual = protocol.EndJob
	case errors.As(err, &orphan), errors.As(err, &diverged), errors.As(err, &lost):
		usual = protocol.RollBack
	case errors.As(err, &doubt):
		usual = protocol.Abandon
	case errors.As(err, &connector):
		usual = protocol.Restart
	}
	return protocol.NewFault(usual, err)
}

func (r *runner) step() time.Duration {
	mail, questions, wait := r.collect()
	if wait == sched.Done {
		r.close()
		return sched.Done
	}
	r.answer(questions)
	if wait != sched.Again {
		return wait
	}
	for _, m := range mail {
		if m.Kind == task.Opened || m.Kind == task.Closed {
			r.sessions[m.Channel]++
		}
		r.task.Deliver(m)
	}
	clear(mail)
	r.spare = mail[:0]

	began := r.node.cfg.Runtime.Elapsed()
	fx := r.task.Step()
	if err := r.state.stored.Store().Err(); err != nil {
		// What the step did after the store failed is wrong, its own error included.
		for _, s := range fx.Sends {
			s.Frames.Release()
		}
		fx = &task.Effects{Err: fmt.Errorf("task %s: %w", r.info.Name, err)}
	}
	wait = r.publish(fx, began)
	if fx.Snapshot != nil {
		r.lastSnapshot = fx.Snapshot.Epoch
		captured := r.state.stored.Capture(fx.Snapshot.Epoch, fx.Snapshot.Engine, fx.Snapshot.Steps)
		r.keep(fx.Snapshot, captured, r.node.cfg.Runtime.Elapsed()-began)
	}
	return wait
}

// collect takes the mail, and returns Again if the task can take a step.
func (r *runner) collect() (mail []task.Mail, questions []*question, wait time.Duration) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	switch {
	case r.stopped:
		return nil, nil, sched.Done
	case !r.restored || r.report.Fault.Action != protocol.NoAction:
		return nil, nil, sched.Forever
	}
	questions = r.answerable()
	if r.task == nil {
		if wait := r.begin(); wait != sched.Again {
			return nil, questions, wait
		}
	}
	mail, r.mail = r.mail, r.spare
	r.inbox.offer()
	return mail, questions, sched.Again
}

// publish carries out a step's effects, determinants before the frames that depend
// on them, and returns how long to wait for the next step.
func (r *runner) publish(fx *task.Effects, began time.Duration) time.Duration {
	n, status, wait := r.node, r.task.Status(), fx.Wait
	var counters map[string]int64
	now := n.cfg.Runtime.Elapsed()
	if now >= r.nextCount || fx.Snapshot != nil || fx.Err != nil {
		counters = r.task.Counters()
		if len(counters) > 0 {
			r.nextCount = now + countEvery
		} else {
			r.nextCount = now + time.Millisecond
		}
	} else {
		wait = min(wait, r.nextCount-now)
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if r.stopped {
		for _, s := range fx.Sends {
			s.Frames.Release()
		}
		return sched.Again
	}
	r.count(counters)
	if fx.Err != nil {
		r.failed(classify(fx.Err, protocol.EndJob))
		return sched.Forever
	}
	n.logs.Append(r.id, fx.Determinants)
	n.determinantBytes += int64(len(fx.Determinants))
	for i, s := range fx.Sends {
		r.send(s, i+1 < len(fx.Sends) && fx.Sends[i+1].Channel == s.Channel)
	}
	r.inbox.settle(r.lastSnapshot)
	if fx.Stabilize != 0 {
		r.secure(fx.Stabilize, fx.Marked)
	}
	if status.Ended && status.Live && len(r.inbox.offered) > 0 {
		r.refuseLate()
	}
	r.acknowledge()
	for _, channel := range fx.Consumed {
		r.consumed(channel)
	}
	if fx.Announce {
		r.hasAnnounced, n.announced[r.id] = true, fx.Announced
		r.announce()
	}
	r.measure(status, began, now)
	if r.update(status) {
		wait = sched.Again // for the questions that have waited until it is live
	}
	n.gauge()
	return wait
}

func (r *runner) keep(taken *task.Snapshot, captured *checkpoint.Snapshot, pause time.Duration) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.store(taken, captured, pause)
}

// close runs behind the snapshots that are being stored, since those use the sinks.
func (r *runner) close() {
	n := r.node
	n.mu.Lock()
	defer n.mu.Unlock()
	r.state.do(func() {
		if r.task != nil {
			if err := unlocked(&n.mu, r.task.Close); err != nil {
				n.cfg.Logger.Warn("closing a task", "task", r.info.Name, "error", err)
			}
		}
		r.quiet = true
		for _, waiting := range r.onQuiet {
			waiting()
		}
	})
	r.state.close(func() { n.closed(r) })
}
