package checkpoint

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// A layout is what a checkpoint remembers of the job that took it.
type layout struct {
	Vertices []vertex
	Edges    []edge
}

type vertex struct {
	Name        string
	Parallelism int
	Wiring      string
	Steps       []step
}

type edge struct {
	From, To  int
	Pointwise bool
	Schema    encoding.Schema
}

type step struct {
	Name, Kind string
	Own        encoding.Schema
	Tables     []table
}

type table struct {
	Name       string
	Timers     bool
	Key, Value encoding.Schema
}

func layoutOf(graph *plan.Graph) layout {
	var l layout
	for _, v := range graph.Vertices {
		stored := vertex{Name: v.Name, Parallelism: v.Parallelism, Wiring: v.Wiring}
		for _, s := range v.Steps {
			stored.Steps = append(stored.Steps, stepOf(s))
		}
		l.Vertices = append(l.Vertices, stored)
	}
	for _, e := range graph.Edges {
		l.Edges = append(l.Edges, edge{e.From, e.To, e.Pointwise, e.Schema})
	}
	return l
}

func stepOf(s plan.Step) step {
	stored := step{Name: s.Name, Kind: s.Kind, Own: s.Own}
	for _, t := range s.Tables {
		stored.Tables = append(stored.Tables, table{t.Name, false, t.Key, t.Value})
	}
	for _, t := range s.Timers {
		stored.Tables = append(stored.Tables, table{t.Name, true, t.Key, t.Value})
	}
	return stored
}

func (s *step) stateful() bool { return len(s.Tables) > 0 || s.Own != "" }

// find returns the named step and the number of its vertex, or nil.
func (l *layout) find(name string) (found *step, vertex int) {
	for v := range l.Vertices {
		steps := l.Vertices[v].Steps
		for i := range steps {
			if steps[i].Name == name {
				return &steps[i], v
			}
		}
	}
	return nil, 0
}
