package table

import (
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/stream"
)

// An Option adjusts a step. Each says which steps take it; on any other it is a
// mistake, which is reported when the job is run.
type Option struct {
	name string
	// duration is the argument of Grace and Retain, and late the *Stream of Late.
	duration time.Duration
	late     any
}

// Grace makes [From] and [FromChanges] remember a delete until the watermark has
// passed it by d. The default is 0.
func Grace(d time.Duration) Option { return Option{name: "Grace", duration: d} }

// Retain makes [FromWindows] and [ViewWindows] drop a window once the watermark is d
// past its end. By default windows stay for ever.
func Retain(d time.Duration) Option { return Option{name: "Retain", duration: d} }

// Late sets *late to the records that came too late for [From], [FromChanges],
// [Versions], [VersionsFromChanges], [LookupAsOf] or [LeftLookupAsOf]. Without it
// they go to dead letters, or else the first are logged. The counter "late-records" says
// how many there were either way.
func Late[T any](late *stream.Stream[T]) Option { return Option{name: "Late", late: late} }

// AfterLoad makes [Lookup] and [LeftLookup] wait longer: until the table's source has
// ended, or has gone idle by [stream.IdleAfter]. It suits a table that the program pushes,
// whose source cannot say where its present end is. It adds the step name+".load".
func AfterLoad() Option { return Option{name: "AfterLoad"} }

// NoWait makes [Lookup] and [LeftLookup] look records up while the table is still loading,
// so that they may miss their rows. It suits a table whose source never catches up.
func NoWait() Option { return Option{name: "NoWait"} }

// accept checks a step's options, and returns them by name. Of two with one name the last counts.
func accept(step *dag.Step, given []Option, names ...string) map[string]Option {
	byName := map[string]Option{}
	for _, option := range given {
		if !slices.Contains(names, option.name) {
			step.Errorf("it does not take the option %s", option.name)
		} else if option.duration < 0 {
			step.Errorf("%s of %v is negative", option.name, option.duration)
		}
		byName[option.name] = option
	}
	return byName
}

// lateOutput adds a step's output for late records, and hands it to the Late option.
func lateOutput[T any](step *dag.Step, options map[string]Option) dag.Output[T] {
	out := dag.Produce[T](step)
	dag.SetSide(step, "Late", options["Late"].late, stream.Stream[T](out.Stream()))
	return out
}
