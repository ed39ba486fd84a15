package operator

import (
	"slices"

	"github.com/reprise-stream/reprise/task"
)

// A stream has loaded once it has given all that follows from what its sources held when
// the job started. The news travels behind those records, as a watermark does, but only
// through steps that lead to one which waits for it. The watermark task.MaxTime says the same.

// OnLoaded has the chain call run once an input has loaded, before the step hears of any
// later watermark. It calls it again after a restore. A step can wait for one input.
func (c *Context) OnLoaded(port int, run func()) {
	c.awaited, c.onLoaded, c.chain.tracksLoading = port, run, true
}

// InputLoaded reports whether an input of the step has loaded.
func (c *Context) InputLoaded(port int) bool {
	if len(c.parents) == 0 {
		for edge, input := range c.chain.inputs {
			if input.Port == port && !c.Env.Loaded(edge) {
				return false
			}
		}
	}
	for i, parent := range c.parents {
		if c.parentPorts[i] == port && !parent.outputLoaded() {
			return false
		}
	}
	return true
}

func (c *Context) outputLoaded() bool { return c.loaded || c.sent == task.MaxTime }

// owesLoaded reports that the step's inputs have loaded, and that it has yet to say so.
func (c *Context) owesLoaded() bool {
	if !c.spec.Loads || c.outputLoaded() {
		return false
	}
	for port := range c.spec.Inputs {
		if !c.InputLoaded(port) {
			return false
		}
	}
	return c.spec.Inputs > 0 || c.chain.caughtUp
}

func (c *Context) hearLoaded() {
	if run := c.onLoaded; run != nil && c.InputLoaded(c.awaited) {
		c.onLoaded = nil
		run()
	}
}

func (c *Context) sendLoaded() {
	c.loaded = true
	for _, e := range c.edges {
		e.out.Loaded()
	}
}

// Loaded implements task.Chain.
func (c *chain) Loaded() {
	if c.tracksLoading {
		c.settle()
	}
}

// appendLoaded adds a byte for each step to the chain's own, if any step has loaded.
func (c *chain) appendLoaded(dst []byte) []byte {
	if !slices.ContainsFunc(c.steps, func(step *Context) bool { return step.loaded }) {
		return dst
	}
	for _, step := range c.steps {
		if dst = append(dst, 0); step.loaded {
			dst[len(dst)-1] = 1
		}
	}
	return dst
}

// restoreLoaded undoes appendLoaded, and returns what it could not use.
func (c *chain) restoreLoaded(src []byte) (rest []byte) {
	if len(src) != len(c.steps) {
		return src
	}
	for i, step := range c.steps {
		step.loaded = src[i] != 0
	}
	return nil
}
