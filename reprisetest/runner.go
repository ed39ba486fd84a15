package reprisetest

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A runner is one task across its incarnations, and the task.Host of each.
type runner struct {
	d               *Driver
	name            string
	vertex          *plan.Vertex
	number, subtask int
	in, out         []*link
	inputs          []task.Input
	outputs         [][]string

	// saved is from the last completed checkpoint, and log is all that has followed.
	saved, taken *checkpoint
	log          []byte
	// before is what the task held when it crashed, until the replay has got there.
	before *taskContents

	incarnation uint64
	starts      int
	task        *task.Task
	chain       task.Chain
	store       *state.Memory
	announced   int64
	woken       atomic.Bool
	// wait is how long the task can sleep, as of its last turn.
	wait time.Duration
}

func (r *runner) Wall() int64            { return r.d.wall }
func (r *runner) Elapsed() time.Duration { return r.d.elapsed }
func (r *runner) Entropy() uint64        { return r.d.random.Uint64() }
func (r *runner) Go(work func())         { r.d.background = append(r.d.background, work) }
func (r *runner) Wake()                  { r.woken.Store(true) }

func (r *runner) deliver(m task.Mail) {
	r.task.Deliver(m)
	r.Wake()
}

func (r *runner) start() (err error) {
	if r.saved == nil {
		r.saved = new(checkpoint)
	}
	d, saved := r.d, r.saved
	r.incarnation, r.announced, r.store = d.incarnation, task.MinTime, state.NewMemory(nil)
	saved.entries.load(r.store)
	cfg := task.Config{
		Name: r.name, Host: r, Open: r.open, Inputs: r.inputs, Outputs: r.outputs,
		InFlight:   inflight.Config{Pool: d.pool, Policy: inflight.Never, Backlog: credits},
		FlushDelay: forever, SpillPoll: forever,
		Recovery: task.Recovery{Logs: true, Shared: true, Exact: true, Retains: true},
		Epoch:    d.completed, Aborted: d.aborted, Engine: saved.engine, FormerEngines: saved.formers,
		Log: slices.Clone(r.log), LogOffset: saved.logOffset,
	}
	if r.vertex.UsesClock {
		cfg.Granularity = time.Nanosecond
	}
	r.task, err = task.New(cfg)
	r.Wake()
	return err
}

func (r *runner) open(env task.Env) (_ task.Chain, err error) {
	r.chain, err = r.vertex.Open(plan.Context{
		Env: wakingEnv{env}, Subtask: r.subtask, Parallelism: r.vertex.Parallelism, Incarnation: r.incarnation,
		Generation: r.d.restarts + 1, Store: r.store, Restored: r.saved.restored, Sizes: r.sizes(),
	})
	if err != nil {
		return nil, err
	}
	return sleepingChain{r.chain, r}, nil
}

// sizes differ from one start to the next, so that a replay shows any function that depends on
// what is hot. There are bytes enough that no accumulator is stored in parts, which could not be compared.
func (r *runner) sizes() plan.Sizes {
	r.starts++
	few := [...]int{0, 1, 3}[(r.starts-1)%3]
	return plan.Sizes{BatchRecords: few, HotKeys: few, HotBytes: math.MaxInt / 2}
}

// A wakingEnv asks for a turn after a failure. A sink reports a failed commit between
// turns, and only a turn hands that on.
type wakingEnv struct{ task.Env }

func (e wakingEnv) Fail(err error) {
	e.Env.Fail(err)
	e.Wake()
}

// A sleepingChain tells the driver of a timer that lies ahead, and not the task, which
// would look at the clock every second until then.
type sleepingChain struct {
	task.Chain
	r *runner
}

func (c sleepingChain) NextTimer() int64 {
	next := c.Chain.NextTimer()
	if next <= c.r.d.wall || next == task.MaxTime {
		return next
	}
	if wait := time.Duration(next - c.r.d.wall); wait > 0 {
		c.r.wait = min(c.r.wait, wait)
	}
	return task.MaxTime
}

func (r *runner) turn() {
	d := r.d
	r.wait = forever
	fx := r.task.Turn()
	d.fail(fx.Err)
	d.fail(r.store.Err())
	r.log = append(r.log, fx.Determinants...)
	for _, send := range fx.Sends {
		r.out[send.Channel].carry(send)
	}
	for _, input := range fx.Consumed {
		r.in[input].credit()
	}
	if fx.Announce {
		r.announced = fx.Announced
		for _, sibling := range d.vertices[r.number] {
			sibling.sendProgress()
		}
	}
	r.wait = min(r.wait, fx.Wait)
	if r.wait == 0 {
		r.Wake()
	}
	if fx.Snapshot != nil {
		d.acknowledge(r, fx.Snapshot)
	}
	if d.err != nil {
		return
	}
	if r.task.Status().Live && r.before != nil {
		d.fail(r.verify())
	}
}

func (r *runner) sendProgress() {
	slowest := task.MaxTime
	for _, sibling := range r.d.vertices[r.number] {
		if sibling != r {
			slowest = min(slowest, sibling.announced)
		}
	}
	r.deliver(task.Mail{Kind: task.Progress, Watermark: slowest})
}

func (r *runner) stop() (err error) {
	if r.task != nil {
		err = r.task.Close()
	}
	if r.store != nil {
		err = errors.Join(err, r.store.Close())
	}
	r.task, r.chain, r.store = nil, nil, nil
	return err
}
