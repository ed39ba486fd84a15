package table

import (
	"bytes"
	"slices"

	"github.com/reprise-stream/reprise/internal/state"
)

// A pageBuilder keeps the lowest entries that it is offered, as many as fit a page, in
// the memory of about two pages.
type pageBuilder[K any] struct {
	compare    func(a, b K) int
	limit      int
	candidates []candidate[K]
	bytes      int
	// next is the lowest entry known not to be on the page.
	next *candidate[K]
}

type candidate[K any] struct {
	key K
	entry
}

// order tells apart by their bytes the keys that compare does not, so that pages lose none.
func (s *pageBuilder[K]) order(a, b candidate[K]) int {
	if order := s.compare(a.key, b.key); order != 0 {
		return order
	}
	return bytes.Compare(withoutGroup(a.Key), withoutGroup(b.Key))
}

func withoutGroup(stored []byte) []byte { return stored[min(len(stored), state.GroupBytes):] }

func (s *pageBuilder[K]) wants(c candidate[K]) bool { return s.next == nil || s.order(c, *s.next) < 0 }

// offer borrows the entry.
func (s *pageBuilder[K]) offer(key K, e entry) {
	if !s.wants(candidate[K]{key, e}) {
		return
	}
	s.candidates = append(s.candidates, candidate[K]{key, entry{bytes.Clone(e.Key), bytes.Clone(e.Value)}})
	s.bytes += e.size()
	if len(s.candidates) > 2*s.limit || s.bytes > 2*maxAnswerBytes {
		s.trim()
	}
}

func (s *pageBuilder[K]) stopAt(c candidate[K]) {
	if s.wants(c) {
		s.next = &c
	}
}

// trim sorts the candidates and cuts them to a page, which is empty if the first is too large.
func (s *pageBuilder[K]) trim() {
	slices.SortFunc(s.candidates, s.order)
	s.bytes = 0
	for i, c := range s.candidates {
		if i == s.limit || s.bytes+c.size() > maxAnswerBytes || !s.wants(c) {
			s.stopAt(c)
			s.candidates = slices.Delete(s.candidates, i, len(s.candidates))
			return
		}
		s.bytes += c.size()
	}
}
