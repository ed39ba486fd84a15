// Package task runs one parallel instance of a chain of operators, as a
// deterministic state machine.
//
// A Task owns no goroutine, socket or clock: mail goes in, Turn does a bounded
// amount of work, and effects come out. Each turn is a decision and its
// application. A live task makes the decision and logs it as a determinant; a
// replaying task reads it from the log. Both apply it with the same code, which is
// why a replay makes the same frames, byte for byte.
//
// Beyond the names that the user docs show, this package may change freely.
package task

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/replay"
)

// forever is the wait of a task that has nothing to do until mail comes.
const forever time.Duration = math.MaxInt64

// behindPoll is how often a chain that is behind gets the chance to give up.
const behindPoll = 50 * time.Millisecond

// A Host is the world as a task sees it.
type Host interface {
	// Wall returns the time of day in nanoseconds since 1970.
	Wall() int64
	// Elapsed reads a monotonic clock.
	Elapsed() time.Duration
	Entropy() uint64
	// Go runs blocking work in the background.
	Go(work func())
	// Wake asks, from any goroutine, for another Turn.
	Wake()
}

// An Input is one channel into a task.
type Input struct {
	// Edge is the input's number, as Chain.Records gets it.
	Edge int
	// Sender names the task at the other end, for errors.
	Sender string
}

// Recovery says how a task takes part in recoveries.
type Recovery struct {
	// Logs makes the task log determinants.
	Logs bool
	// Shared says that frames carry them to other workers.
	Shared bool
	// Exact makes a replay prove that it made the frames that its receivers hold.
	Exact bool
	// Retains keeps frames until a checkpoint covers them, not only until they arrive.
	Retains bool
	// SkipLogged drops the records that a predecessor may have emitted: those of the
	// replay at a source, and elsewhere those, in or out, before the first new barrier.
	SkipLogged bool
}

// Config describes one incarnation of a task.
type Config struct {
	Name string
	Host Host
	// Open builds the chain, in the first turn.
	Open   func(Env) (Chain, error)
	Inputs []Input
	// Outputs names, for each output edge, the receiver of each channel. Mail and
	// effects number the channels of all edges in one series.
	Outputs [][]string
	// InFlight configures the in-flight log; its Channels is filled in.
	InFlight inflight.Config
	// SpillPoll is how often a task looks at the pool if nothing wakes it.
	SpillPoll time.Duration
	// FlushDelay is the longest that a partly filled frame waits under load.
	FlushDelay time.Duration
	// Granularity is the least step of the clock; 0 for a chain that has none.
	Granularity time.Duration
	Recovery    Recovery

	// Epoch is the completed checkpoint to start from, and Engine its
	// Snapshot.Engine. The later ones up to Aborted never will complete.
	Epoch, Aborted Epoch
	Engine         []byte
	// FormerEngines replaces Engine if another graph or parallelism took the checkpoint.
	FormerEngines [][]byte
	// Log is the gathered causal log, which begins at LogOffset.
	Log       []byte
	LogOffset uint64
}

// A Task is one incarnation of a task. One goroutine uses it.
type Task struct {
	cfg     Config
	chain   Chain
	inlets  []Inlet
	effects Effects
	status  Status
	err     error

	gate    gate
	run     run
	edges   []edge
	writers []writer
	log     *inflight.Log
	session *replay.Session
	claims  []replay.Claim

	carried
	logOffset uint64
	random    generator
	calling   bool // inside Env.Logged
	changed   bool // anything but a checkpoint has happened since the last
	hadFiles  bool // the last checkpoint lists files of held output
	muted     bool // see Recovery.SkipLogged

	// What follows steers only a live task's decisions, which are logged.
	trigger, completed, aborted Epoch
	throttled, leaving, gathers bool
	// owesTick says that timers may be due, since they come from a task whose clock was behind.
	owesTick        bool
	wantsStable     bool
	slowest         int64
	unsent, held    waiting // frames, and what the chain holds back
	nextInlet       int
	tickets, stable uint64
	event, marks    []byte
	spillErr        error
	spillAgain      time.Duration
}

// New restores a task. It opens no source or sink; the first Turn does.
func New(cfg Config) (*Task, error) {
	t := &Task{cfg: cfg, logOffset: cfg.LogOffset, completed: cfg.Epoch, aborted: cfg.Aborted, slowest: MinTime, changed: true}
	t.gate.init(cfg.Inputs)
	receivers := t.initOutputs()
	if err := t.restore(); err != nil {
		return nil, fmt.Errorf("task %s: restoring checkpoint %d: %w", cfg.Name, cfg.Epoch, err)
	}
	if err := t.beginSession(receivers); err != nil {
		return nil, err
	}
	t.cfg.Log, t.cfg.Engine, t.cfg.FormerEngines = nil, nil, nil
	t.setMuted(cfg.Recovery.SkipLogged)
	return t, nil
}

// Claims returns what the task, as it starts, needs of each input's sender.
func (t *Task) Claims() []replay.Claim { return t.claims }

// Deliver hands the task one piece of mail. The next Turn acts on it.
func (t *Task) Deliver(m Mail) {
	switch m.Kind {
	case Frames:
		t.gate.channels[m.Channel].push(m.Frames)
	case Opened:
		t.opened(m.Channel, m.Claim, m.Credits)
	case Closed:
		t.closed(m.Channel)
	case Credited:
		w := &t.writers[m.Channel]
		w.credits += m.Credits
		if !t.cfg.Recovery.Retains {
			w.log.Acknowledge(m.Claim.Received.Next)
		}
	case Trigger:
		t.trigger = max(t.trigger, m.Epoch)
	case Decided:
		t.completed, t.aborted = max(t.completed, m.Epoch), max(t.aborted, m.Aborted)
	case Throttled:
		t.throttled = m.On
	case Progress:
		t.slowest = m.Watermark
	case Stable:
		t.stable = max(t.stable, m.Ticket)
	case Queried:
		t.wantsStable = true
	case Leaving:
		t.leaving = m.On
	}
}

// Turn does one piece of work. No panic in the chain escapes it.
func (t *Task) Turn() *Effects {
	fx := &t.effects
	*fx = Effects{Determinants: fx.Determinants[:0], Sends: fx.Sends[:0], Consumed: fx.Consumed[:0], Wait: forever}
	if t.err == nil {
		t.advance()
	}
	if t.err == nil {
		t.send()
	}
	if t.err != nil {
		for _, s := range fx.Sends {
			s.Frames.Release()
		}
		*fx = Effects{Err: t.err}
	}
	return fx
}

func (t *Task) advance() {
	defer func() {
		if recovered := recover(); recovered != nil {
			t.fail(t.blame(recovered))
		}
	}()
	if t.chain == nil && !t.open() {
		return
	}
	t.commit()
	if t.live() {
		t.liveTurn()
	} else {
		t.replayTurn()
	}
	// Asked within the turn, since a sink answers with the failure of a commit.
	t.status.Ended, t.status.Committed = t.chain.Ended(), t.chain.Committed()
	t.status.Releasing = t.leaving && t.chain.Releasing()
	if t.wantsStable {
		t.wantsStable = false
		(*env)(t).Stabilize()
	}
	t.logMarks()
	if t.live() && !t.status.Live {
		t.status.Live = !t.chain.Behind()
		if !t.status.Live {
			t.waitAtMost(behindPoll)
		}
	}
}

func (t *Task) open() bool {
	chain, err := t.cfg.Open((*env)(t))
	if err != nil {
		t.fail(err)
		return false
	}
	t.chain, t.inlets = chain, chain.Inlets()
	t.unsent.any, t.held.any = true, true
	return t.err == nil
}

func (t *Task) blame(recovered any) error {
	if t.chain == nil {
		return fmt.Errorf("task %s: panic while opening: %v", t.cfg.Name, recovered)
	}
	return t.chain.Blame(recovered)
}

func (t *Task) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *Task) waitAtMost(d time.Duration) { t.effects.Wait = min(t.effects.Wait, max(d, 0)) }

// Status returns how the task stands after its last turn.
func (t *Task) Status() Status {
	if t.err != nil {
		return Status{}
	}
	if t.changed {
		t.status.Unchanged = 0
	}
	t.status.SpillErr, t.status.Watermark = t.spillErr, t.gate.merged.Watermark
	if len(t.cfg.Inputs) == 0 && len(t.edges) > 0 {
		t.status.Watermark = t.edges[0].progress.Watermark
	}
	return t.status
}

// WriteBack is that of the Chain, between two turns. The next turn reports a failure.
func (t *Task) WriteBack(all bool) {
	defer func() {
		if recovered := recover(); recovered != nil {
			t.fail(t.blame(recovered))
		}
	}()
	if t.chain != nil && t.err == nil {
		t.chain.WriteBack(all)
	}
}

// Counters returns a copy of what the chain has counted.
func (t *Task) Counters() map[string]int64 {
	if len(t.counters) == 0 {
		return nil
	}
	return maps.Clone(t.counters)
}

// SpilledBytes returns how much of its in-flight log this incarnation has spilled.
func (t *Task) SpilledBytes() int64 { return t.log.SpilledBytes() }

// Close closes the chain and gives back every buffer and file.
func (t *Task) Close() (err error) {
	t.gate.close()
	err = t.log.Close()
	if t.chain == nil {
		return err
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("task %s: panic while closing: %v", t.cfg.Name, recovered)
		}
	}()
	return errors.Join(err, t.chain.Close())
}
