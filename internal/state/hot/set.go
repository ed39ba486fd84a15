// Package hot keeps the keys that a step is using decoded, over the tables of its store.
//
// A record's key is found once, in an Index, which gives it a Slot. All of the step's state
// is then an array by slot: a Column of values, Slices of time, Chunks of rows, or Timers. A value is
// decoded when it is first used, and encoded at a barrier or when the set is full. State that
// comes and goes between two barriers never reaches the store.
//
// A replay starts with nothing hot. So what is hot, and which slot a key has, must never
// show in what a step emits.
package hot

import (
	"cmp"
	"slices"

	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/state"
)

const (
	// A column may have changes for half of defaultKeys, which bounds the pause at a barrier
	// to a few milliseconds.
	defaultKeys = 1 << 14
	// Tables of fewer entries stay in the caches and are quicker to write to, so their set may have twice the keys.
	smallTables = 1 << 16
	// From fewKeys on, a set looks for slots to use again before it takes more.
	fewKeys = 1 << 10
	// A set may take this share of its worker's budget, within these bounds.
	budgetShare, leastBytes, mostBytes = 64, 64 << 10, 64 << 20

	// A value of costlyBytes stays while it is in use, however many other keys come. So
	// does one with 1/largeShare of the set's bytes, however large the others are.
	costlyBytes, largeShare = 1 << 10, 1 << 10

	// unpinEvery is after how many records values let go of the slabs that their text is in.
	unpinEvery = 1 << 18

	// worthPrefetching is how many entries a table needs to outgrow the processor's caches.
	worthPrefetching = 1 << 12

	// indexBytes is what an Index takes for a slot.
	indexBytes  = 64
	chargeBytes = 4 << 10
)

// Config is what a Set needs of its task.
type Config struct {
	Form  Form
	Store state.Store
	// Keys and Bytes are the set's limits, or zero for the defaults.
	Keys, Bytes int
	// Fail ends the task. What could not be decoded then reads as absent.
	Fail func(error)
	// Yielder, which may be nil, hears of each value that is written back.
	Yielder *sched.Yielder
}

// A Set is the hot state of one step in one task.
type Set struct {
	*Index
	Config
	// Pinned keeps MakeRoom from freeing slots, while someone holds on to some.
	Pinned bool
	// Undo, if set, is told of what Values are about to change.
	Undo Undo

	// Writing back a column can add to the other members, so the columns go first.
	columns []columnar
	members []member
	raw     []rawTable
	// slotBytes is the fixed cost of a slot, and heldBytes what members hold besides.
	slotBytes, heldBytes int
	// keptKeys and keptBytes are what outlasted the last eviction. The limits are on top.
	keptKeys, keptBytes int
	// sweepAt is the number of keys at which to sweep next.
	sweepAt  int
	records  int
	reserved Slot
	// fitsKeys says that Keys follows the size of the tables.
	fitsKeys bool
	// hasDeleted says that a column has lost a value since the last sweep.
	hasDeleted bool

	budget   *state.Budget
	charged  int
	used     []bool
	key      []byte
	hints    [state.Lookahead]state.Hint
	upcoming [state.Lookahead]Slot
}

// A member is a Column, Slices, Chunks or Timers.
type member interface {
	// writeBack gives the store all that it lacks.
	writeBack()
	// markUsed marks the slots for which the member holds anything.
	markUsed(used []bool)
}

// A columnar member holds decoded values. Column has the comments.
type columnar interface {
	member
	forgetUnused(used []bool)
	evict(keepFrom int, needed []bool)
	unpin()
	changes() int
	Table() state.Table
	measure()
	touch(slots []Slot)
	prefetchStored(slots []Slot)
}

// NewSet returns an empty set, which must be closed.
func NewSet(config Config) *Set {
	s := &Set{Index: NewIndex(config.Form), Config: config, slotBytes: indexBytes, reserved: noSlot, budget: state.BudgetOf(config.Store)}
	s.Keys, s.fitsKeys = cmp.Or(s.Keys, defaultKeys), s.Keys == 0
	s.Bytes = cmp.Or(s.Bytes, int(min(max(s.budget.Limit()/budgetShare, leastBytes), mostBytes)))
	s.planSweep()
	return s
}

func (s *Set) bytes() int { return s.Len()*s.slotBytes + s.KeyBytes() + s.heldBytes }

// MakeRoom keeps the set within its limits. Unless it is Pinned, that can free any slot.
func (s *Set) MakeRoom() {
	if s.Len() >= s.sweepAt || s.bytes() > min(s.charged, s.keptBytes+s.Bytes) || s.records >= unpinEvery {
		s.makeRoom()
	}
}

// MakeRoomBeside is MakeRoom for someone who holds on to one slot.
func (s *Set) MakeRoomBeside(slot Slot) {
	s.reserved = slot
	s.MakeRoom()
	s.reserved = noSlot
}

func (s *Set) makeRoom() {
	if s.Pinned {
		return
	}
	if s.records >= unpinEvery {
		s.unpin()
	}
	if s.Len() >= s.sweepAt || s.bytes()-s.keptBytes > s.Bytes {
		// Where keys come and go, as in windows, it is enough to drop those that have gone.
		s.sweep()
		if 2*(s.bytes()-s.keptBytes) > s.Bytes {
			s.evict(max(s.Bytes/largeShare, costlyBytes))
		} else if 4*(s.Len()-s.keptKeys) >= 3*s.Keys {
			s.evict(costlyBytes)
		}
		s.planSweep()
	}
	s.charge()
}

// planSweep keeps the arrays about twice as long as is needed, so that they stay in the caches.
func (s *Set) planSweep() { s.sweepAt = min(max(2*s.Len(), len(s.ids), fewKeys), s.keptKeys+s.Keys) }

func (s *Set) clearUsed() {
	s.used = slices.Grow(s.used[:0], len(s.ids))[:len(s.ids)]
	clear(s.used)
}

// sweep frees the slots that hold nothing.
func (s *Set) sweep() {
	s.hasDeleted = false
	s.clearUsed()
	if s.reserved != noSlot {
		s.used[s.reserved] = true
	}
	for _, c := range s.columns {
		c.markUsed(s.used)
	}
	for _, m := range s.members {
		m.markUsed(s.used)
	}
	for _, c := range s.columns {
		c.forgetUnused(s.used)
	}
	s.retain(s.used)
	s.keptKeys, s.keptBytes = min(s.keptKeys, s.Len()), min(s.keptBytes, s.bytes())
}

// evict moves all to the store, but for values that timers are about to need, and those from some
// size on that have changed since the last time.
// Evicting keys one by one would cost every access the upkeep of an order.
func (s *Set) evict(keepFrom int) {
	s.WriteBack(false)
	s.clearUsed()
	for _, m := range s.members {
		// Stored timers that are being fired would only have to be read again.
		if timers, ok := m.(*Timers); ok && (timers.ahead.len > 0 || timers.keepsHot()) {
			timers.markUsed(s.used)
		} else {
			m.writeBack()
		}
	}
	for _, c := range s.columns {
		c.evict(keepFrom, s.used)
	}
	s.sweep()
	s.keptKeys, s.keptBytes = s.Len(), s.bytes()
}

func (s *Set) unpin() {
	s.records = 0
	for _, c := range s.columns {
		c.unpin()
	}
}

// charge draws what the set takes from state.memory. Its arrays do not shrink.
func (s *Set) charge() {
	want := (s.bytes() + len(s.free)*s.slotBytes + chargeBytes) / chargeBytes * chargeBytes
	if want < s.charged {
		s.budget.Give(s.charged - want)
	} else if err := s.budget.Take(want - s.charged); err != nil {
		s.Fail(err)
		return
	}
	s.charged = want
}

// Begin precedes finding the keys of a batch.
func (s *Set) Begin(records int) {
	s.records += records
	if s.fitsKeys {
		s.fitKeys()
	}
	for _, c := range s.columns {
		if 2*c.changes() > s.Keys {
			s.limitChanges(c)
		} else {
			c.measure()
		}
	}
	s.MakeRoom()
	s.added = s.added[:0]
}

func (s *Set) fitKeys() {
	entries := 0
	for _, c := range s.columns {
		entries += c.Table().Len()
	}
	s.Keys = defaultKeys
	if entries < smallTables {
		s.Keys *= 2
	}
}

// limitChanges writes a column back, unless enough of what has changed has gone again.
func (s *Set) limitChanges(c columnar) {
	if s.hasDeleted && !s.Pinned {
		s.sweep()
	}
	if 8*c.changes() > 3*s.Keys {
		c.writeBack()
	}
}

// Admit follows that. It lends the new slots, whose entries it has had the processor fetch
// together; see state.Lookahead.
func (s *Set) Admit() (added []Slot) {
	if len(s.added) > 1 {
		s.prefetchStored(s.added)
		s.prefetchRaw(s.added)
	}
	return s.added
}

// WriteBack gives the store the values that have changed, or with all set everything.
func (s *Set) WriteBack(all bool) {
	for _, c := range s.columns {
		c.writeBack()
	}
	if !all {
		return
	}
	for _, m := range s.members {
		m.writeBack()
	}
	if !s.Pinned {
		s.unpin()
	}
	s.charge()
}

// Close gives the set's share of the budget back.
func (s *Set) Close() {
	s.budget.Give(s.charged)
	s.charged = 0
}
