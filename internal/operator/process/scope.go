package process

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// A Scope is what the state, side outputs and calls of a Process need to know about
// the callback that is using them.
type Scope struct {
	C *operator.Context
	// At is the event time of what the callback emits.
	At int64

	slot       hot.Slot
	hasKey     bool
	bound      []binding
	inspecting bool
	firing     int64 // the time of the timer being fired, or task.MinTime

	// records are the traits of the step's input.
	records encoding.Traits
	// lends says that Edit has ever lent a value with references, which records may then share.
	lends bool
	// toOwn has the edited values that must not stay as the callback leaves them.
	toOwn []owner
}

type owner interface{ Own(hot.Slot) }

func (s *Scope) edited(values owner) {
	if !slices.Contains(s.toOwn, values) {
		s.toOwn = append(s.toOwn, values)
	}
}

// own ends the edits of the current key.
func (s *Scope) own() {
	edited := s.toOwn
	s.toOwn = s.toOwn[:0]
	for _, values := range edited {
		values.Own(s.slot)
	}
}

// A binding joins a user's handle, which all tasks share, to one task's instance.
type binding struct{ handle, instance any }

// Scoped is anything that embeds a Ref.
type Scoped interface{ scope() *Scope }

// A Ref lets a public type carry a Scope without showing its methods.
type Ref struct{ s *Scope }

func (r Ref) scope() *Scope { return r.s }

// ScopeOf returns the Scope behind a Ref.
func ScopeOf(s Scoped) *Scope { return s.scope() }

// Ref returns a reference to the scope.
func (s *Scope) Ref() Ref { return Ref{s} }

// Bound returns the task's instance of a handle. A step has few, so it just looks.
func Bound[I any, H interface {
	comparable
	fmt.Stringer
}](s *Scope, handle H) I {
	for i := range s.bound {
		if other, ok := s.bound[i].handle.(H); ok && other == handle {
			return s.bound[i].instance.(I)
		}
	}
	s.panicWith(fmt.Errorf("%s is used here, but was not given to Process", handle))
	return *new(I)
}

var (
	errNoKey     = errors.New("a periodic callback has no key; use state and timers inside a loop over Keys")
	errInspected = errors.New("state can only be read from outside its job")
)

// Slot returns that of the current key.
func (s *Scope) Slot() hot.Slot {
	if !s.hasKey {
		s.panicWith(errNoKey)
	}
	return s.slot
}

// Writing returns the scope, if it may have effects.
func (s *Scope) Writing() *Scope {
	if s.inspecting {
		panic(errInspected)
	}
	return s
}

// panicWith ends the job even if it has dead letters, since every record would fail.
func (s *Scope) panicWith(misuse error) {
	if !s.inspecting {
		s.C.Fail(misuse)
	}
	panic(misuse)
}

// An inspector is the Inspect of a Process.
type inspector func(key any) (_ Ref, owned bool, err error)

// Inspect returns a scope for reading one key's state in a Process of a chain. It
// reports false if the key is another task's.
func Inspect(in task.Chain, step string, key any) (_ Ref, owned bool, err error) {
	if inspect, ok := operator.Inspected(in, step).(inspector); ok {
		return inspect(key)
	}
	return Ref{}, false, fmt.Errorf("step %q is not a Process", step)
}
