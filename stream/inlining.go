package stream

import "github.com/reprise-stream/reprise/stream/agg"

// The engine's generic code is compiled in the user's package. There the compiler can inline a
// function of ours only if a package that the user imports has defined it or inlined it. So
// this package builds each kind of step once. Nothing calls this, and the linker drops it.
var _ = buildEachStep

func buildEachStep(job *Job, source Source[int], sink Sink[int]) {
	same := func(n int) int { return n }
	numbers := From(job, "", source).EventTimeNanos(func(n *int) int64 { return int64(*n) }, 0).Filter(nil)
	keyed := KeyBy(FlatMap[int, int](FilterMapInto[int, int](MapInto[int, int](Map(numbers, same), nil), nil), nil), same)
	value, list := NewValueState[int](""), NewListState[int]("")
	ProcessState[int, int, int, int](keyed, "", value, nil, list, NewMapState[int, int]("")).To("", sink)
	Aggregate(keyed.Running(), "", agg.Count[int]())
	Join[int, int, int, int](keyed, keyed, "", Forever(), nil)
}
