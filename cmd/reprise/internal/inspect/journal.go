package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// A Determinant is one entry of a task's causal log, as a journal holds it.
type Determinant struct {
	// Journal is the part of its files' names that tells journals apart.
	Journal string `json:"journal"`
	// State is "open", "fenced" or "sealed".
	State string `json:"journal_state"`
	// Chain is empty until there is a checkpoint to take the name from.
	Chain  string `json:"chain"`
	Vertex int    `json:"vertex"`
	Task   int    `json:"task"`
	// Offset is its place in the task's log.
	Offset uint64 `json:"offset"`
	Kind   string `json:"kind"`
	Says   string `json:"says"`
	Data   []byte `json:"data,omitempty"`
}

// Determinants visits those of all journals, each in the order of writing, until visit fails.
func (s *Source) Determinants(ctx context.Context, visit func(Determinant) error) error {
	vertices := s.vertices()
	journals, err := journal.List(s.objects)
	if err == nil && len(journals) == 0 {
		return fmt.Errorf("there is no journal in %s; only jobs with immediate commits or pushed records keep one", s.objects.Locate(""))
	}
	for i := 0; i < len(journals) && err == nil; i++ {
		s.Progress(i, len(journals))
		r := journalReader{listed: journals[i], vertices: vertices, logs: map[[2]int]*logTail{}, visit: visit}
		err = journals[i].Peek(s.objects, func(entry []byte) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return r.entry(entry)
		})
	}
	return err
}

// vertices returns those of the newest manifest that can be read. Names are a courtesy:
// a journal is most worth reading when the rest is damaged.
func (s *Source) vertices() []plan.Vertex {
	_, epochs, _ := checkpoint.Stored(s.objects)
	for _, epoch := range slices.Backward(epochs) {
		if reader, err := checkpoint.OpenCheckpoint(s.objects, epoch); err == nil {
			return reader.Vertices()
		}
	}
	return nil
}

type journalReader struct {
	listed   journal.Listed
	vertices []plan.Vertex
	logs     map[[2]int]*logTail
	visit    func(Determinant) error
}

// A logTail is the part of a task's log that has been found and not yet visited.
type logTail struct {
	offset uint64
	data   []byte
}

func (r *journalReader) name() string {
	return fmt.Sprintf("%d-%016x", r.listed.Since, r.listed.Worker)
}

// entry joins the deltas first, since one may end within a determinant.
func (r *journalReader) entry(entry []byte) error {
	deltas, err := encoding.DecodeDeltas(nil, entry)
	if err != nil {
		return fmt.Errorf("journal %s: %w", r.name(), err)
	}
	for _, d := range deltas {
		id := [2]int{d.Vertex, d.Subtask}
		tail := r.logs[id]
		if tail == nil || d.Offset > tail.offset+uint64(len(tail.data)) {
			tail = &logTail{offset: d.Offset}
			r.logs[id] = tail
		}
		// A write of unknown outcome is made again, so deltas can overlap.
		known := tail.offset + uint64(len(tail.data)) - d.Offset
		tail.data = append(tail.data, d.Data[min(known, uint64(len(d.Data))):]...)
	}
	for _, d := range deltas {
		if err := r.drain(d.Vertex, d.Subtask); err != nil {
			return err
		}
	}
	return nil
}

func (r *journalReader) drain(vertex, subtask int) error {
	shown := Determinant{Journal: r.name(), State: "fenced", Vertex: vertex, Task: subtask}
	if r.listed.Sealed {
		shown.State = "sealed"
	} else if r.listed.Leased {
		shown.State = "open"
	}
	if vertex < len(r.vertices) {
		shown.Chain = r.vertices[vertex].Name
	}
	for tail := r.logs[[2]int{vertex, subtask}]; len(tail.data) > 0; {
		d, rest, err := causallog.Next(tail.data)
		if err != nil {
			return fmt.Errorf("journal %s, offset %d of task %d of vertex %d: %w", shown.Journal, tail.offset, subtask, vertex, err)
		}
		shown.Offset, shown.Kind, shown.Says, shown.Data = tail.offset, d.Kind.String(), describe(d), d.Data
		if err := r.visit(shown); err != nil {
			return err
		}
		tail.offset, tail.data = tail.offset+uint64(len(tail.data)-len(rest)), rest
	}
	return nil
}
