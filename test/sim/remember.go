package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// A memory is what Remember finds under a key: the ids of earlier records.
type memory struct {
	last   uint64
	list   []uint64
	fields map[uint64]uint64
}

func (m memory) hash() uint64 {
	h := mix(m.last, mix(m.list...))
	for _, field := range slices.Sorted(maps.Keys(m.fields)) {
		h = mix(h, field, m.fields[field])
	}
	return h
}

func fieldOf(i item) uint64    { return mix(i.ID) % 4 }
func deletesField(i item) bool { return i.ID%5 == 0 }
func clearsList(i item) bool   { return i.ID%11 == 0 }

// A lifetime is a state's TTL, if that is not 0.
type lifetime struct {
	ttl       time.Duration
	eventTime bool
}

func (j *job) drawLifetime() lifetime {
	// After a change of shape a watermark can go back, and then no longer says what has expired.
	reshapes := j.w.has(Rescale, LiveRescale, ChangedJob, Upgrade)
	return lifetime{ttl: pick(j.random, 0, 2*ms, 10*ms), eventTime: j.random.IntN(2) == 0 && !reshapes}
}

func (l lifetime) options() []stream.StateOption {
	switch {
	case l.ttl == 0:
		return nil
	case l.eventTime:
		return []stream.StateOption{stream.EventTTL(l.ttl)}
	}
	return []stream.StateOption{stream.TTL(l.ttl)}
}

// An entry is a piece of state, in the plain computation.
type entry struct {
	id      uint64
	expires int64
}

// write returns the entry that a row leaves in the place of another.
func (l lifetime) write(row item, former entry) entry {
	switch {
	case l.ttl == 0:
		return entry{row.ID, task.MaxTime}
	case l.eventTime:
		return entry{row.ID, max(row.At+int64(l.ttl), former.expires)}
	}
	return entry{row.ID, row.Witness.Now + int64(l.ttl)}
}

func (l lifetime) expired(e entry, w *witness) bool {
	if l.eventTime {
		return e.expires <= w.Watermark
	}
	return e.expires <= w.Now
}

type lifetimes struct{ last, list, fields lifetime }

func (j *job) addRemember(name string) {
	in, keyOf := j.input(), j.keyer()
	l := lifetimes{j.drawLifetime(), j.drawLifetime(), j.drawLifetime()}
	turns, last := stream.NewValueState[uint64]("turns"), stream.NewValueState[uint64]("last", l.last.options()...)
	list, fields := stream.NewListState[uint64]("list", l.list.options()...), stream.NewMapState[uint64, uint64]("fields", l.fields.options()...)
	out := j.spread(stream.Process(stream.KeyBy(in.Stream, keyOf), name, func(c *stream.Context[uint64, item], i item) error {
		found := memory{list: slices.Collect(list.All(c)), fields: maps.Collect(fields.All(c))}
		found.last, _ = last.Get(c)
		turn, _ := turns.Get(c)
		i.Witness = &witness{Key: c.Key(), Turn: turn + 1, Input: i.Sum, Now: c.Now().UnixNano(), Watermark: operator.Nanos(c.Watermark())}
		i.Sum = mix(i.Sum, found.hash())
		turns.Set(c, turn+1)
		last.Set(c, i.ID)
		if clearsList(i) {
			list.Clear(c)
		}
		list.Append(c, i.ID)
		if deletesField(i) {
			fields.Delete(c, fieldOf(i))
		} else {
			fields.Put(c, fieldOf(i), i.ID)
		}
		c.Emit(i)
		return nil
	}, turns, last, list, fields))
	rows := j.tap(name+".rows", out)
	j.offerWitnessed(name, in, out, rows)
	j.verify(name, func() error { return j.checkMemories(rows(), l) })
}

// A model is one key's state, in the plain computation.
type model struct {
	turns  uint64
	last   entry
	list   []entry
	fields map[uint64]entry
}

// expire returns what a step must find, and how many entries it must no longer find.
func (m *model) expire(l lifetimes, w *witness) (found memory, expired int) {
	before := len(m.list) + len(m.fields)
	m.list = slices.DeleteFunc(m.list, func(e entry) bool { return l.list.expired(e, w) })
	maps.DeleteFunc(m.fields, func(_ uint64, e entry) bool { return l.fields.expired(e, w) })
	if l.last.expired(m.last, w) {
		m.last = entry{}
	}
	found = memory{last: m.last.id, fields: map[uint64]uint64{}}
	for _, e := range m.list {
		found.list = append(found.list, e.id)
	}
	for field, e := range m.fields {
		found.fields[field] = e.id
	}
	return found, before - len(m.list) - len(m.fields)
}

func (j *job) checkMemories(rows []item, l lifetimes) error {
	models := map[uint64]*model{}
	for _, row := range rows {
		w := row.Witness
		if models[w.Key] == nil {
			models[w.Key] = &model{fields: map[uint64]entry{}}
		}
		m := models[w.Key]
		found, expired := m.expire(l, w)
		j.w.count(EntriesExpired, expired)
		m.turns++
		if w.Turn != m.turns || row.Sum != mix(w.Input, found.hash()) {
			return fmt.Errorf("key %d did not hold %x at turn %d, with lifetimes %+v", w.Key, found, m.turns, l)
		}
		if clearsList(row) {
			m.list = nil
		}
		m.last, m.list = l.last.write(row, m.last), append(m.list, l.list.write(row, entry{}))
		m.fields[fieldOf(row)] = l.fields.write(row, m.fields[fieldOf(row)])
		if deletesField(row) {
			delete(m.fields, fieldOf(row))
		}
	}
	j.countKeys(len(models))
	return nil
}
