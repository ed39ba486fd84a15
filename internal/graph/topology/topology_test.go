package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/graph/plan"
)

func diamond() *plan.Graph {
	return &plan.Graph{
		Vertices: []plan.Vertex{{Name: "a", Parallelism: 2}, {Name: "b", Parallelism: 2}, {Name: "c", Parallelism: 3}},
		Edges:    []plan.Edge{{From: 0, To: 1, Pointwise: true}, {From: 0, To: 2}, {From: 1, To: 2}},
	}
}

func TestBothEndsOfAChannelNameEachOther(t *testing.T) {
	topology, channels := New(diamond()), 0
	for id, task := range topology.Tasks {
		for channel, far := range task.Outputs {
			back := topology.Tasks[far.Task].Inputs[far.Channel]
			assert.Equal(t, [2]int{id, channel}, [2]int{back.Task, back.Channel})
			channels++
		}
	}
	assert.Equal(t, 2+2*3+2*3, channels)
	assert.Equal(t, channels, Channels(diamond()))
}

func TestAPastFollowsTheChannels(t *testing.T) {
	topology := New(diamond())
	assert.Equal(t, []uint32{1, 3}, topology.Tasks[topology.Task(1, 1)].Past.ToArray())
	assert.Equal(t, []uint32{0, 1, 2, 3, 6}, topology.Tasks[topology.Task(2, 2)].Past.ToArray())
}

func TestTheFingerprintFollowsTheGraph(t *testing.T) {
	same := New(diamond()).Fingerprint()
	assert.Equal(t, same, New(diamond()).Fingerprint())
	for _, change := range []func(*plan.Graph){
		func(g *plan.Graph) { g.Vertices[2].Parallelism = 4 },
		func(g *plan.Graph) { g.Edges[0].Pointwise = false },
		func(g *plan.Graph) { g.Edges[1].Schema = "string" },
		func(g *plan.Graph) { g.Vertices[1].Steps = []plan.Step{{Name: "sum"}} },
	} {
		graph := diamond()
		change(graph)
		assert.NotEqual(t, same, New(graph).Fingerprint())
	}
}
