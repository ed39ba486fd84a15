package table

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

// subscribers lists, for each foreign key, the left rows that name it. A list is an
// array with an entry for each element, and the last element fills the hole that a
// removal leaves. So every operation is a few look-ups, however long the list is.
type subscribers[K any] struct {
	counts *operator.Table[int64]    // by foreign key
	askers *operator.Table[asker[K]] // by foreign key and place
	places *operator.Table[int64]    // by foreign key and left key
	codec  *encoding.Codec[K]
	key    []byte
	last   asker[K]
}

// newSubscribers declares the lists, and returns the function that opens a task's.
func newSubscribers[K, F any](step *dag.Step) func(*operator.Context) *subscribers[K] {
	type bothKeys struct {
		Foreign F
		Left    K
	}
	counts, askers := dag.NewTable[F, int64](step, "counts"), dag.NewTable[F, asker[K]](step, "askers")
	places, codec := dag.NewTable[bothKeys, int64](step, "places"), dag.KeyCodec[K](step, "the left key")
	return func(c *operator.Context) *subscribers[K] {
		return &subscribers[K]{counts: dag.Entries(c, counts), askers: dag.Entries(c, askers), places: dag.Entries(c, places), codec: codec}
	}
}

func (s *subscribers[K]) count(foreign []byte) (n int64) {
	s.counts.Get(foreign, &n)
	return n
}

func (s *subscribers[K]) get(foreign []byte, place int64, into *asker[K]) {
	s.askers.Get(s.askerKey(foreign, place), into)
}

// put adds a left row, or replaces its number.
func (s *subscribers[K]) put(foreign []byte, who *asker[K]) {
	var place int64
	if placeKey := s.placeKey(foreign, &who.Key); !s.places.Get(placeKey, &place) {
		place = s.count(foreign)
		s.places.Put(placeKey, &place)
		s.counts.Put(foreign, new(place+1))
	}
	s.askers.Put(s.askerKey(foreign, place), who)
}

func (s *subscribers[K]) remove(foreign []byte, left *K) {
	var place int64
	placeKey := s.placeKey(foreign, left)
	if !s.places.Get(placeKey, &place) {
		return
	}
	s.places.Delete(placeKey)
	last := s.count(foreign) - 1
	if place != last {
		s.get(foreign, last, &s.last)
		s.askers.Put(s.askerKey(foreign, place), &s.last)
		s.places.Put(s.placeKey(foreign, &s.last.Key), &place)
	}
	s.askers.Delete(s.askerKey(foreign, last))
	if last == 0 {
		s.counts.Delete(foreign)
	} else {
		s.counts.Put(foreign, &last)
	}
}

func (s *subscribers[K]) askerKey(foreign []byte, place int64) []byte {
	s.key = keyed.With(s.key, foreign, place)
	return s.key
}

func (s *subscribers[K]) placeKey(foreign []byte, left *K) []byte {
	s.key = s.codec.Append(append(s.key[:0], foreign...), left)
	return s.key
}
