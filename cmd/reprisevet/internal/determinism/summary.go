package determinism

import (
	"go/types"
	"slices"
)

// A summary is the fact about a function, variable or field: what using it entails.
// Numbers count [operands].
type summary struct {
	// Hazards has one of each kind that a call runs into, and Returned the same for the
	// functions that a call returns.
	Hazards, Returned []hazard
	// Writes lists the operands that it writes through.
	Writes []int
	Keeps  []keep
	Emits  bool
	// Runs lists the operands that it makes operator code, as stream.Map does.
	Runs []int
	// IsRun says the same of all that a field or variable is given.
	IsRun bool
}

func (*summary) AFact() {}

func (s *summary) isEmpty() bool {
	return len(s.Hazards)+len(s.Returned)+len(s.Writes)+len(s.Keeps)+len(s.Runs) == 0 && !s.Emits && !s.IsRun
}

// summary returns the fact about another package's object, or what is known so far about one of this.
func (c *checker) summary(object types.Object) *summary {
	s := c.summaries[object]
	if s == nil {
		s = &summary{}
		if object.Pkg() != nil && object.Pkg() != c.pass.Pkg {
			c.pass.ImportObjectFact(object, s)
		}
		c.summaries[object] = s
	}
	return s
}

func learn[T comparable](c *checker, known *[]T, news T) {
	if !slices.Contains(*known, news) {
		*known, c.learned = append(*known, news), true
	}
}

func (c *checker) exportSummaries() {
	var objects []types.Object
	for _, fn := range c.functions {
		objects = append(objects, fn)
	}
	for _, v := range c.assigned {
		if v.Pkg() == c.pass.Pkg && isCallable(v.Type()) && (isGlobal(v) || v.IsField()) {
			objects = append(objects, v)
		}
	}
	for object, s := range c.summaries {
		if s.IsRun && object.Pkg() == c.pass.Pkg && !slices.Contains(objects, object) {
			objects = append(objects, object)
		}
	}
	for _, object := range objects {
		if !object.Exported() {
			continue
		}
		s := *c.summary(object)
		s.Hazards = c.sample(c.node(nodeKey{object: object}))
		if fn, ok := object.(*types.Func); ok {
			s.Returned = c.sample(c.node(nodeKey{object: fn, returned: true}))
		}
		if isLibrary(c.pass) {
			s = forLibrary(object, s)
		}
		if !s.isEmpty() {
			c.pass.ExportObjectFact(object, &s)
		}
	}
}

// sample returns the first hazard of each kind that a node reaches.
func (c *checker) sample(root *node) (hazards []hazard) {
	var have kind
	for _, h := range c.reached(root, allKinds) {
		if have&h.Kind == 0 {
			have |= h.Kind
			hazards = append(hazards, hazard{Kind: h.Kind, What: h.What, Via: h.Via, Guessed: h.Guessed})
		}
	}
	return hazards
}

// forLibrary keeps what a dependency's caller is likely to notice. Its caches, pools and
// goroutines are taken to be hidden, and so is a clock where there is no result to carry it.
func forLibrary(object types.Object, s summary) summary {
	noticed := outside
	signature, isFunction := shape(object.Type()).(*types.Signature)
	if isFunction && signature.Results().Len() > 0 {
		noticed |= clock | random
	}
	hidden := func(h hazard) bool { return h.Kind&noticed == 0 }
	s = summary{
		Hazards: slices.DeleteFunc(s.Hazards, hidden), Returned: slices.DeleteFunc(s.Returned, hidden),
		Emits: s.Emits, Runs: s.Runs, IsRun: s.IsRun,
	}
	if isFunction && isRequest(signature) {
		// The clock and the random numbers of a client are its timeouts and its jitter.
		s.Hazards = slices.DeleteFunc(s.Hazards, func(h hazard) bool { return h.Kind != outside })
		if len(s.Hazards) == 0 {
			s.Hazards = []hazard{{Kind: outside, What: "makes a request", Guessed: true}}
		}
	}
	return s
}
