package stream

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/process"
)

// A StateOption adjusts a state of a [Process].
type StateOption func(*stateSpec)

// TTL removes a value, or an item of a list or map, when the clock has moved on that
// far since it was last written. By default state stays until it is cleared.
func TTL(lifetime time.Duration) StateOption {
	return expiring(process.TTL{For: lifetime})
}

// EventTTL is like [TTL], for when the watermark is that far past the event time of
// the write. The watermark trails the records, so a record that is dated later than
// that may still find the state.
func EventTTL(lifetime time.Duration) StateOption {
	return expiring(process.TTL{For: lifetime, EventTime: true})
}

func expiring(ttl process.TTL) StateOption {
	return func(s *stateSpec) {
		s.mistakes.require(ttl.For > 0, "%s needs a positive time to live, not %v", s, ttl.For)
		s.ttl = ttl
	}
}

// stateSpec describes a state and holds none, so any number of steps can share it.
type stateSpec struct {
	name     string
	ttl      process.TTL
	mistakes mistakes
}

func newStateSpec(name string, options []StateOption) stateSpec {
	spec := stateSpec{name: name}
	applyOptions(&spec, &spec.mistakes, options)
	return spec
}

// Name returns the name that the state was given.
func (s *stateSpec) Name() string { return s.name }

// String describes the state in errors.
func (s *stateSpec) String() string { return "state " + strconv.Quote(s.name) }

func (*stateSpec) processOption() {}

func declareState[I any](s *stateSpec, step *dag.Step,
	declare func(*dag.Step, string, process.TTL) func(*operator.Context) I,
) func(*process.Scope) any {
	if s.name == "" || strings.Contains(s.name, "/") {
		step.Errorf("%s needs a name, without a slash", s)
	}
	s.mistakes.report(step)
	open := declare(step, s.name, s.ttl)
	return func(s *process.Scope) any { return open(s.C) }
}

// A ValueState holds one V for each key. Set stores a copy and Get returns one, so a change
// to what Get returned counts only after Set.
type ValueState[V any] struct{ stateSpec }

// NewValueState returns a state to give to [Process]. The name identifies it within
// that step, across upgrades too.
func NewValueState[V any](name string, options ...StateOption) *ValueState[V] {
	return &ValueState[V]{newStateSpec(name, options)}
}

func (v *ValueState[V]) declare(step *dag.Step) func(*process.Scope) any {
	return declareState(&v.stateSpec, step, process.NewValue[V])
}

func (v *ValueState[V]) in(s *process.Scope) *process.Value[V] {
	return process.Bound[*process.Value[V]](s, v)
}

// Get returns the key's value, or the zero value if it has none.
func (v *ValueState[V]) Get(c Scope) (value V, found bool) {
	s := process.ScopeOf(c)
	return v.in(s).Get(s.Slot())
}

// Set replaces the key's value.
func (v *ValueState[V]) Set(c Scope, value V) {
	s := process.ScopeOf(c).Writing()
	v.in(s).Set(s.Slot(), s.At, value)
}

// Edit returns the key's value itself, to be read and changed in place until the callback
// returns. A key that has none gets the zero value. That is the fastest way to use state, so
// on a hot path keep all that a key needs in one struct.
//
// It counts as a write. The value keeps the very slices, maps and pointers that are put into it.
func (v *ValueState[V]) Edit(c Scope) *V {
	s := process.ScopeOf(c).Writing()
	return v.in(s).Edit(s)
}

// Clear removes the key's value.
func (v *ValueState[V]) Clear(c Scope) {
	s := process.ScopeOf(c).Writing()
	v.in(s).Clear(s.Slot())
}

// A ListState holds a list for each key. Appending does not read the list.
type ListState[V any] struct{ stateSpec }

// NewListState is like [NewValueState].
func NewListState[V any](name string, options ...StateOption) *ListState[V] {
	return &ListState[V]{newStateSpec(name, options)}
}

func (l *ListState[V]) declare(step *dag.Step) func(*process.Scope) any {
	return declareState(&l.stateSpec, step, process.NewList[V])
}

func (l *ListState[V]) in(s *process.Scope) *process.List[V] {
	return process.Bound[*process.List[V]](s, l)
}

// Append adds an item at the end of the key's list.
func (l *ListState[V]) Append(c Scope, item V) {
	s := process.ScopeOf(c).Writing()
	l.in(s).Append(s.Slot(), s.At, item)
}

// All yields the key's items in the order in which they were added. Use it only while the
// callback has that key.
func (l *ListState[V]) All(c Scope) iter.Seq[V] {
	s := process.ScopeOf(c)
	return l.in(s).All(s.Slot())
}

// Len returns the number of the key's items.
func (l *ListState[V]) Len(c Scope) int {
	s := process.ScopeOf(c)
	return l.in(s).Len(s.Slot())
}

// Clear removes the key's items.
func (l *ListState[V]) Clear(c Scope) {
	s := process.ScopeOf(c).Writing()
	l.in(s).Clear(s.Slot())
}

// A MapState holds a map for each key. Its fields are stored one by one, and may be
// of any type that [KeyBy] accepts.
type MapState[F comparable, V any] struct{ stateSpec }

// NewMapState is like [NewValueState].
func NewMapState[F comparable, V any](name string, options ...StateOption) *MapState[F, V] {
	return &MapState[F, V]{newStateSpec(name, options)}
}

func (m *MapState[F, V]) declare(step *dag.Step) func(*process.Scope) any {
	return declareState(&m.stateSpec, step, process.NewMap[F, V])
}

func (m *MapState[F, V]) in(s *process.Scope) *process.Map[F, V] {
	return process.Bound[*process.Map[F, V]](s, m)
}

// Get returns a field's value, or the zero value if it has none.
func (m *MapState[F, V]) Get(c Scope, field F) (value V, found bool) {
	s := process.ScopeOf(c)
	return m.in(s).Get(s.Slot(), field)
}

// Put sets a field's value.
func (m *MapState[F, V]) Put(c Scope, field F, value V) {
	s := process.ScopeOf(c).Writing()
	m.in(s).Put(s.Slot(), s.At, field, value)
}

// Delete removes a field.
func (m *MapState[F, V]) Delete(c Scope, field F) {
	s := process.ScopeOf(c).Writing()
	m.in(s).Delete(s.Slot(), field)
}

// All yields the key's fields, in an order that depends only on which they are. The
// loop may change the map; it does not visit fields that it adds.
func (m *MapState[F, V]) All(c Scope) iter.Seq2[F, V] {
	s := process.ScopeOf(c)
	return m.in(s).All(s.Slot())
}

// Len returns the number of the key's fields.
func (m *MapState[F, V]) Len(c Scope) int {
	s := process.ScopeOf(c)
	return m.in(s).Len(s.Slot())
}

// Clear removes the key's fields.
func (m *MapState[F, V]) Clear(c Scope) {
	s := process.ScopeOf(c).Writing()
	m.in(s).Clear(s.Slot())
}
