package task

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/reprise-stream/reprise/causallog"
)

// env is the Task as its chain sees it.
type env Task

// generator is seeded on its first use in each epoch, so that no snapshot holds it
// and a task that draws nothing logs nothing.
type generator struct {
	seeded bool
	rand.PCG
}

// observe returns a determinant from inside a turn: the logged one in replay, and
// otherwise what look finds, which it logs.
func (e *env) observe(kind causallog.Kind, look func() causallog.Determinant) causallog.Determinant {
	t := (*Task)(e)
	if !t.live() {
		d, err := t.session.Ask(kind)
		t.fail(err)
		return d
	}
	d := look()
	d.Kind = kind
	t.record(d)
	return d
}

// errNested is refused at once, as it would otherwise show only in a recovery.
var errNested = errors.New("a logged call must not use Rand or make another logged call, since a replay skips it")

func (e *env) Rand() uint64 {
	if e.calling {
		e.Fail(errNested)
	}
	if !e.random.seeded {
		seed := e.observe(causallog.Seed, func() causallog.Determinant {
			return causallog.Determinant{Value: e.cfg.Host.Entropy()}
		})
		e.random.seeded = true
		e.random.Seed(seed.Value, uint64(e.epoch))
	}
	return e.random.Uint64()
}

func (e *env) Logged(call func() []byte) []byte {
	if e.calling {
		e.Fail(errNested)
		return nil
	}
	return e.observe(causallog.Result, func() causallog.Determinant {
		e.calling = true
		defer func() { e.calling = false }()
		return causallog.Determinant{Data: call()}
	}).Data
}

func (e *env) Skipped() {
	e.observe(causallog.Skip, func() causallog.Determinant { return causallog.Determinant{} })
}

func (e *env) Announce(watermark int64) { e.effects.Announce, e.effects.Announced = true, watermark }

func (e *env) Stabilize() uint64 {
	if e.effects.Stabilize == 0 {
		e.tickets++
		e.effects.Stabilize = e.tickets
	}
	return e.effects.Stabilize
}

func (e *env) Loaded(input int) (Start, int64) { return e.gate.loaded(input) }

func (e *env) Stable() uint64                 { return e.stable }
func (e *env) RequestCheckpoint()             { e.status.WantsCheckpoint = true }
func (e *env) Live() bool                     { return (*Task)(e).live() }
func (e *env) Count(name string, delta int64) { e.counters[name] += delta }
func (e *env) Output(edge int) Output         { return &e.edges[edge] }
func (e *env) Now() int64                     { return e.clock }
func (e *env) Fail(err error)                 { (*Task)(e).fail(err) }
func (e *env) Elapsed() time.Duration         { return e.cfg.Host.Elapsed() }
func (e *env) Slowest() int64                 { return e.slowest }
func (e *env) Go(work func())                 { e.cfg.Host.Go(work) }
func (e *env) Wake()                          { e.cfg.Host.Wake() }
