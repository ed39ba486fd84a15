package expr

import (
	"slices"

	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// A Stage computes a column, or without one keeps the rows for which Expr is TRUE.
type Stage struct {
	Column *Column
	Expr   *Expr
}

// A Program turns each row into one other, or into none.
type Program struct {
	Inputs  []*Column
	Stages  []Stage
	Outputs []*Column
}

// Volatile reports whether any stage is.
func (p Program) Volatile() bool {
	return slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Expr.Volatile })
}

// Draws reports whether any stage draws random numbers.
func (p Program) Draws() bool {
	return slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.Expr.draws() })
}

func (e *Expr) draws() bool {
	return e.Volatile && (e.Name == "RAND" || e.Name == "UUID" || slices.ContainsFunc(e.Args, (*Expr).draws))
}

// Env gives volatile functions the values that a replay will see again.
type Env interface {
	Now() int64
	Rand() uint64
}

// A Loader returns the loop that sets a vector, in some lanes, to the input at a place.
type Loader func(m *Machine, place int, into *Vector) func(lanes []Lane)

// A Machine runs a Program for one task, a column at a time. An input is loaded or decoded only
// if something needs it, and only for the rows that the filters before that have kept.
type Machine struct {
	// Arena holds the texts that are made.
	Arena row.Arena

	env   Env
	load  Loader
	slots map[*Column]*slot
	// parts has the rows that the inputs come in, unless there is a Loader.
	parts  []*part
	stages []func(lanes []Lane)
	output Encoder
	// known has the calls whose values are there, in all lanes that the expression at hand can get.
	known []knownCall
	// unchanged says that a row's output is the row itself.
	unchanged bool

	selected       []Lane
	all, selection Selection
	errs           [Lanes]error
	failed         bool

	scratch    []byte
	calculator decimal.Calculator
	sorter     row.MapSorter
}

// A slot has the values of a column. An input that comes in a row is copied from there, as it is encoded.
type slot struct {
	// place is that of an input in its part, or among all if it has none. A computed column has -1.
	place  int
	part   *part
	values *Vector
}

// A part is rows with some consecutive inputs.
type part struct {
	rows row.Batch
	// bounds has where each input starts, and the last one ends, as far as they are cut apart.
	bounds []*row.Offsets
}

// A node is an expression in a Machine. eval sets its vector in some lanes.
type node struct {
	*Vector
	eval func(lanes []Lane)
}

type knownCall struct {
	call   *Expr
	values *Vector
}

// maxKnownCalls bounds the search for one.
const maxKnownCalls = 256

// Open returns a Machine for rows. It needs env only if the program is volatile.
func (p Program) Open(env Env) *Machine { return p.open(env, nil, p.Inputs) }

// OpenPairs is Open for two rows in each lane, of which the first has so many inputs.
func (p Program) OpenPairs(env Env, first int) *Machine {
	return p.open(env, nil, p.Inputs[:first], p.Inputs[first:])
}

// OpenOn is Open for inputs that a Loader gives.
func (p Program) OpenOn(env Env, load Loader) *Machine { return p.open(env, load, p.Inputs) }

func (p Program) open(env Env, load Loader, inputs ...[]*Column) *Machine {
	m := &Machine{env: env, load: load, slots: map[*Column]*slot{}, unchanged: slices.Equal(p.Inputs, p.Outputs)}
	for lane := range m.all {
		m.all[lane] = Lane(lane)
	}
	for _, columns := range inputs {
		var in *part
		if load == nil {
			in = &part{bounds: []*row.Offsets{{}}}
			m.parts = append(m.parts, in)
		}
		for place, column := range columns {
			m.slots[column] = &slot{place: place, part: in}
		}
	}
	for _, stage := range p.Stages {
		m.addStage(stage)
	}
	if !m.unchanged {
		m.output = m.Encoder(p.Outputs)
	}
	return m
}

func (m *Machine) addStage(stage Stage) {
	if stage.Column != nil && stage.Expr.Column != nil {
		m.slots[stage.Column] = m.slots[stage.Expr.Column]
		return
	}
	n := m.compile(stage.Expr)
	if stage.Column != nil {
		m.slots[stage.Column] = &slot{place: -1, values: n.Vector}
		m.Then(n.eval)
		return
	}
	m.Then(func(lanes []Lane) {
		n.eval(lanes)
		m.selected = m.selection.Where(n.Vector, 1, lanes)
	})
}

// Then adds a last stage, which gets the lanes that are still selected.
func (m *Machine) Then(run func(lanes []Lane)) { m.stages = append(m.stages, run) }

func (m *Machine) compile(e *Expr) node {
	if e.Column != nil {
		return node{m.Vector(e.Column), func([]Lane) {}}
	}
	if i := slices.IndexFunc(m.known, func(k knownCall) bool { return k.call.Equal(e) }); i >= 0 {
		return node{m.known[i].values, func([]Lane) {}}
	}
	out := NewVector(e.Type)
	if e.Value != "" {
		// Most machines of constant folding and of small inputs use few lanes.
		filled := 0
		return node{out, func(lanes []Lane) {
			for ; len(lanes) > 0 && filled <= int(lanes[len(lanes)-1]); filled++ {
				out.Set(Lane(filled), e.Value)
			}
		}}
	}
	args := make([]node, len(e.Args))
	for i, arg := range e.Args {
		before := len(m.known)
		args[i] = m.compile(arg)
		if e.form != nil && i > 0 { // It may run in fewer lanes.
			m.known = m.known[:before]
		}
	}
	if !e.Volatile && len(m.known) < maxKnownCalls {
		m.known = append(m.known, knownCall{e, out})
	}
	if e.form != nil {
		return node{out, e.form(m, args, out)}
	}
	return node{out, e.strict.skippingNulls(m, args, out)}
}

// Vector returns the values of a column. Like Encoder and Then, it must precede the first run.
func (m *Machine) Vector(column *Column) *Vector {
	s := m.slots[column]
	if s.values != nil {
		return s.values
	}
	s.values = NewVector(column.Type)
	if s.part == nil {
		m.Then(m.load(m, s.place, s.values))
	} else {
		m.cut(s)
		m.Then(decoding(&s.part.rows, s.part.bounds[s.place], s.part.bounds[s.place+1], s.values))
	}
	return s.values
}

// LoadedFrom returns the place of a column that is an input from a Loader.
func (m *Machine) LoadedFrom(column *Column) (place int, ok bool) {
	s := m.slots[column]
	return s.place, s.place >= 0 && s.part == nil
}

// cut has the rows cut apart up to the end of an input.
func (m *Machine) cut(input *slot) {
	for in := input.part; len(in.bounds) <= input.place+1; {
		starts, ends := in.bounds[len(in.bounds)-1], new(row.Offsets)
		in.bounds = append(in.bounds, ends)
		m.Then(func(lanes []Lane) { in.rows.Cut(starts, ends, lanes) })
	}
}

//go:noinline
func decoding(rows *row.Batch, starts, ends *row.Offsets, into *Vector) func([]Lane) {
	if into.Ints != nil {
		return func(lanes []Lane) { rows.Ints(starts, ends, lanes, into.Ints, &into.Null) }
	}
	return func(lanes []Lane) {
		for _, lane := range lanes {
			into.Set(lane, rows[lane][starts[lane]:ends[lane]])
		}
	}
}

// Fail gives up on a lane. Its first error counts.
func (m *Machine) Fail(lane Lane, err error) {
	if m.errs[lane] == nil {
		m.errs[lane], m.failed = err, true
	}
}

// fail also makes the lane's value NULL, so that later kernels pass it by.
func (m *Machine) fail(out *Vector, lane Lane, err error) {
	out.Null[lane] = true
	m.Fail(lane, err)
}

// keep returns a copy of text that was appended to m.scratch[:0].
func (m *Machine) keep(text []byte) string {
	m.scratch = text
	return m.Arena.Keep(text)
}

// Rows lends the first or second row of each lane, to be set. Those must stay valid for ever.
func (m *Machine) Rows(part int) *row.Batch { return &m.parts[part].rows }

// Run sets the Rows and calls Evaluate.
func (m *Machine) Run(rows []string) (kept []Lane) { return m.Evaluate(copy(m.Rows(0)[:], rows)) }

// Evaluate runs the stages on so many lanes, and lends those that have a result.
func (m *Machine) Evaluate(lanes int) (kept []Lane) {
	if m.failed {
		m.errs, m.failed = [Lanes]error{}, false
	}
	m.selected = m.selection[:copy(m.selection[:], m.all[:lanes])]
	for i := 0; i < len(m.stages) && len(m.selected) > 0; i++ {
		m.stages[i](m.selected)
	}
	if m.failed {
		m.selected = slices.DeleteFunc(m.selected, func(lane Lane) bool { return m.errs[lane] != nil })
	}
	return m.selected
}

// Failed reports whether any lane has.
func (m *Machine) Failed() bool { return m.failed }

// Err returns why a row has failed, or nil.
func (m *Machine) Err(lane Lane) error { return m.errs[lane] }

// Output returns the result of a row that Run has kept.
func (m *Machine) Output(lane Lane) string {
	if m.unchanged {
		return m.Rows(0)[lane]
	}
	return m.output.Row(&m.Arena, lane)
}
