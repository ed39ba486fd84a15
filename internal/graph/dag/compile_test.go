package dag_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/stream"
)

type numbers = stream.Stream[int]

var errOpened = errors.New("compiling opens nothing")

type source struct{}

func (source) Open(context.Context, stream.Instance) (stream.Reader[int], error) {
	return nil, errOpened
}

type sink[T any] struct{}

func (sink[T]) Open(context.Context, stream.Instance) (stream.Writer[T], error) {
	return nil, errOpened
}

func same(n int) int { return n }

func once(s numbers) numbers { return stream.Deduplicate(stream.KeyBy(s, same), "a") }

func compile(t *testing.T, parallelism int, build func(*stream.Job, numbers) numbers) *plan.Graph {
	job := stream.NewJob("test")
	build(job, stream.From(job, "in", source{})).To("out", sink[int]{})
	graph, err := (*dag.Job)(job).Compile(parallelism)
	require.NoError(t, err)
	return graph
}

// sketch lists the vertices, and then the edges: = if pointwise, else >.
func sketch(graph *plan.Graph) string {
	var parts []string
	for _, v := range graph.Vertices {
		parts = append(parts, fmt.Sprintf("%s*%d", v.Name, v.Parallelism))
	}
	for _, e := range graph.Edges {
		parts = append(parts, fmt.Sprint(e.From, map[bool]string{true: "=", false: ">"}[e.Pointwise], e.To))
	}
	return fmt.Sprint(parts)
}

func TestStepsChainUnlessRecordsMustChangeTasks(t *testing.T) {
	cases := []struct {
		name             string
		build            func(*stream.Job, numbers) numbers
		atOne, atSeveral string
	}{
		{"stateless", func(_ *stream.Job, s numbers) numbers { return stream.Map(stream.Map(s, same), same) },
			"[in+out*1]", "[in+out*3]"},
		{"diamond", func(_ *stream.Job, s numbers) numbers { return stream.Union(stream.Map(s, same), s) },
			"[in+out*1]", "[in+out*3]"},
		{"keyed", func(_ *stream.Job, s numbers) numbers { return once(s) },
			"[in+a+out*1]", "[in*3 a+out*3 0>1]"},
		{"keyed in place", func(_ *stream.Job, s numbers) numbers {
			keyed := dag.Keyed[int, int](stream.KeyBy(once(s), same)).InPlace()
			return stream.Deduplicate(stream.Keyed[int, int](keyed), "b")
		}, "[in+a+b+out*1]", "[in*3 a+b+out*3 0>1]"},
		{"rebalanced", func(_ *stream.Job, s numbers) numbers { return stream.Map(s.Rebalance(), same).Rebalance() },
			"[in*1 map#1*1 out*1 0>1 1>2]", "[in*3 map#1*3 out*3 0>1 1>2]"},
		{"broadcast", func(_ *stream.Job, s numbers) numbers { return s.Broadcast() },
			"[in+out*1]", "[in*3 out*3 0>1]"},
		{"own parallelism", func(_ *stream.Job, s numbers) numbers { return stream.Map(s, same).Parallelism(2) },
			"[in*1 out*2 0>1]", "[in*3 out*2 0>1]"},
		{"two sources", func(job *stream.Job, s numbers) numbers { return stream.Union(s, stream.From(job, "more", source{})) },
			"[in*1 more*1 out*1 0=2 1=2]", "[in*3 more*3 out*3 0=2 1=2]"},
		{"dead letters", func(job *stream.Job, s numbers) numbers {
			job.DeadLetters("dead", sink[stream.DeadLetter]{})
			return once(s)
		}, "[in+a+out*1 dead*1 0>1]", "[in*3 a+out*3 dead*1 0>1 0>2 1>2]"},
	}
	for _, tc := range cases {
		assert.Equal(t, tc.atOne, sketch(compile(t, 1, tc.build)), tc.name)
		assert.Equal(t, tc.atSeveral, sketch(compile(t, 3, tc.build)), tc.name)
	}
}

func TestWiringFollowsTheStepsAndNotTheirLines(t *testing.T) {
	wiring := func(build func(numbers) numbers) string {
		return compile(t, 1, func(_ *stream.Job, s numbers) numbers { return build(s) }).Vertices[0].Wiring
	}
	mapped := wiring(func(s numbers) numbers { return stream.Map(s, same) })
	assert.Equal(t, mapped, wiring(func(s numbers) numbers { return stream.Map(s, same) }))
	assert.NotEqual(t, mapped, wiring(func(s numbers) numbers { return s }))
	assert.NotEqual(t, mapped, wiring(func(s numbers) numbers { return s.Filter(func(int) bool { return true }) }))
	assert.NotEqual(t, mapped, wiring(func(s numbers) numbers { return stream.Union(stream.Map(s, same), s) }))
}

func TestOnlyChainsThatNeedTheClockUseIt(t *testing.T) {
	graph := compile(t, 2, func(_ *stream.Job, s numbers) numbers {
		return stream.Deduplicate(stream.KeyBy(once(s), same), "b", stream.TTL(1))
	})
	var uses []bool
	for _, v := range graph.Vertices {
		uses = append(uses, v.UsesClock)
	}
	assert.Equal(t, []bool{false, false, true}, uses)
}
