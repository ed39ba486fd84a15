package jobs

import "github.com/reprise-stream/reprise/stream"

// The checker must come to an end, though it reaches a literal that emits through a variable.
var passOn = func(c *stream.Context[int, int], n int) { c.Emit(n) }

func passOnTwice(c *stream.Context[int, int], n int) {
	passOn(c, n)
	passOn(c, n)
}
