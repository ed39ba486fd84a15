// Package migration reads journals that cannot be replayed exactly, because the job
// has changed or its replay has failed. Two things in them still bind the job: the pushes
// that it acknowledged, and the marks of the output that it released.
package migration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/operator/source"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// A Result is what a view's abandoned journals hold.
type Result struct {
	plan.Migration
	// Released says that a task which is no input has had its log made stable. Chose says that such
	// a task has made a choice which it need not make again: of a time, a number, an answer
	// or an order of its inputs.
	Released, Chose bool
	// Mismatch, unless empty, says why the job cannot compare its output with the marks.
	Mismatch string
}

// Read seals a view's abandoned journals, and returns their pushes in the types of a job.
// mayDrop says whether a field that an input's type has lost may be left out.
func Read(objects checkpoint.Objects, v *protocol.View, job *topology.Topology, mayDrop func(input, field string) bool) (*Result, error) {
	r := reader{job: job, mayDrop: mayDrop}
	r.Pushes, r.Marks = map[string][][]byte{}, map[plan.SinkTask]plan.Mark{}
	for _, abandoned := range v.OutputCommit.Abandoned {
		deltas, err := readDeltas(objects, v, abandoned)
		if err != nil {
			return nil, err
		}
		err = eachDeterminant(deltas, abandoned, func(vertex, subtask int, d causallog.Determinant) error {
			at := slices.IndexFunc(abandoned.Inputs, func(input protocol.Input) bool { return input.Vertex == vertex })
			current := abandoned.History == v.OutputCommit.History
			if at < 0 && current {
				r.Released, r.Chose = true, r.Chose || isChoice(d)
			}
			switch {
			case d.Kind == causallog.Read:
				return r.addPushes(abandoned.Inputs, at, d.Data)
			case d.Kind == causallog.Mark && current:
				return r.addMarks(d.Data, subtask, abandoned.Parallelism[vertex])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return &r.Result, nil
}

func isChoice(d causallog.Determinant) bool {
	switch d.Kind {
	case causallog.Tick, causallog.Seed, causallog.Result, causallog.Completion, causallog.Read:
		return true
	}
	return d.Kind == causallog.Input && d.Index > 0
}

func readDeltas(objects checkpoint.Objects, v *protocol.View, abandoned protocol.Abandoned) (deltas []encoding.Delta, err error) {
	for _, id := range abandoned.Journals {
		entries, err := journal.Seal(objects, id, v.Known(id, abandoned.Parallelism, abandoned.Offsets))
		for i := 0; i < len(entries) && err == nil; i++ {
			deltas, err = encoding.DecodeDeltas(deltas, entries[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return deltas, nil
}

// eachDeterminant visits each log from the last checkpoint on. The journals of several
// workers hold the same stretches, and every stretch begins with a determinant.
func eachDeterminant(deltas []encoding.Delta, abandoned protocol.Abandoned, visit func(vertex, subtask int, d causallog.Determinant) error) error {
	byTask := func(a, b encoding.Delta) int { return cmp.Or(a.Vertex-b.Vertex, a.Subtask-b.Subtask) }
	slices.SortStableFunc(deltas, func(a, b encoding.Delta) int { return cmp.Or(byTask(a, b), cmp.Compare(a.Offset, b.Offset)) })
	var reached uint64
	for i, delta := range deltas {
		if delta.Vertex >= len(abandoned.Parallelism) {
			return fmt.Errorf("a journal has a log of chain %d, which its job lacked", delta.Vertex)
		}
		if i == 0 || byTask(deltas[i-1], delta) != 0 {
			reached = protocol.OffsetOf(abandoned.Parallelism, abandoned.Offsets, delta.Vertex, delta.Subtask)
		}
		end := delta.Offset + uint64(len(delta.Data))
		for log := delta.Data[min(max(reached, delta.Offset), end)-delta.Offset:]; len(log) > 0; {
			d, rest, err := causallog.Next(log)
			if err == nil {
				err = visit(delta.Vertex, delta.Subtask, d)
			}
			if err != nil {
				return err
			}
			log = rest
		}
		reached = max(reached, end)
	}
	return nil
}

type reader struct {
	Result
	job     *topology.Topology
	mayDrop func(input, field string) bool
	// rewrite is the migration of the last input that had pushes.
	last    protocol.Input
	rewrite func(dst, src []byte) ([]byte, error)
}

func (r *reader) addPushes(inputs []protocol.Input, at int, event []byte) error {
	pushes, err := source.LoggedPushes(event)
	if err != nil || len(pushes) == 0 {
		return err
	}
	if at < 0 {
		return errors.New("the journal holds acknowledged pushes, and does not say for which of the job's inputs; " +
			"start the job with its inputs declared in their former places")
	}
	input := inputs[at]
	if input != r.last {
		if r.rewrite, err = r.migrationOf(input); err != nil {
			return fmt.Errorf("input %q has acknowledged pushes that no checkpoint covers, and %w; "+
				"start the job once with the input as it was, and close it", input.Step, err)
		}
		r.last = input
	}
	for _, p := range pushes {
		if r.rewrite != nil && !p.End {
			if p.Record, err = r.rewrite(nil, p.Record); err != nil {
				return fmt.Errorf("input %q: %w", input.Step, err)
			}
		}
		r.Pushes[input.Step] = append(r.Pushes[input.Step], p.Append(nil))
	}
	return nil
}

func (r *reader) migrationOf(input protocol.Input) (func(dst, src []byte) ([]byte, error), error) {
	step, _ := r.job.Step(input.Step)
	if step == nil || step.Boundary != plan.Pushed {
		return nil, errors.New("the job no longer has it")
	}
	from := cmp.Or(input.Schema, step.Records)
	rewrite, err := encoding.Migration(from, step.Records)
	if removed, ok := errors.AsType[*encoding.RemovedError](err); ok {
		var paths []string
		for _, field := range removed.Fields {
			if r.mayDrop(input.Step, field.Path) {
				paths = append(paths, field.Path)
			}
		}
		rewrite, err = encoding.Migration(from, step.Records, paths...)
	}
	if err != nil {
		return nil, fmt.Errorf("they do not fit its type: %w", err)
	}
	return rewrite, nil
}

func (r *reader) addMarks(data []byte, subtask, parallelism int) error {
	marks, err := plan.ParseMarks(data)
	for _, mark := range marks {
		if mark.OfFailure() {
			r.Mismatch = fmt.Sprintf("a request to %q, which was answered as failed, might now succeed", mark.Step)
			continue
		}
		if sink := (plan.SinkTask{Step: mark.Step, Subtask: subtask}); mark.Position > r.Marks[sink].Position {
			r.Marks[sink] = mark
		}
		if step, vertex := r.job.Step(mark.Step); step == nil || step.Boundary == 0 || step.Boundary == plan.Pushed {
			r.Mismatch = fmt.Sprintf("the job no longer has the sink %q", mark.Step)
		} else if now := r.job.Graph.Vertices[vertex].Parallelism; now != parallelism {
			r.Mismatch = fmt.Sprintf("sink %q had %d tasks and now has %d", mark.Step, parallelism, now)
		}
	}
	return err
}

// Inputs lists a job's sources that take pushes.
func Inputs(vertices []plan.Vertex) (inputs []protocol.Input) {
	for v, vertex := range vertices {
		for _, step := range vertex.Steps {
			if step.Kind == plan.PushedKind {
				inputs = append(inputs, protocol.Input{Step: step.Name, Vertex: v, Schema: step.Records})
			}
		}
	}
	return inputs
}
