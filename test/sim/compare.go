package sim

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/settings"
)

// An exposure is how many checkpoints had completed when the job first and last had a record in hand.
type exposure struct{ first, last int }

// touch notes that a record is being read, pushed, or sent to the service.
func (w *world) touch(id uint64) {
	e, seen := w.externalSystems.exposures[id]
	if !seen {
		e.first = w.completions
	}
	e.last = w.completions
	w.externalSystems.exposures[id] = e
}

// atRisk reports whether a record can have been under way between the checkpoint that some
// restart went back to and the one that healed it. Only those may be lost or repeated.
func (w *world) atRisk(id uint64) bool {
	e, seen := w.externalSystems.exposures[id]
	// The barriers of a checkpoint can pass a record before the last one has completed.
	return seen && slices.ContainsFunc(w.restarts, func(completions int) bool { return e.first <= completions && completions <= e.last+1 })
}

type identity struct{ id, sum uint64 }

// identify includes a record's past, unless the guarantee lets branches disagree about that.
func (j *job) identify(i item) identity {
	if j.exact() {
		return identity{i.ID, i.Sum}
	}
	return identity{id: i.ID}
}

// without returns the items that are left when each of others has taken away one of its kind.
func (j *job) without(items, others []item) (rest []item) {
	counts := map[identity]int{}
	for _, i := range others {
		counts[j.identify(i)]++
	}
	for _, i := range items {
		counts[j.identify(i)]--
		if counts[j.identify(i)] < 0 {
			rest = append(rest, i)
		}
	}
	return rest
}

// compare checks that no record is made up, and none lost or repeated beyond what the guarantee allows.
func (j *job) compare(got, want []item) error {
	w, wanted := j.w, idsOf(want)
	for _, i := range j.without(want, got) {
		if w.Settings.Guarantee != settings.AtMostOnce || !w.atRisk(i.ID) {
			return fmt.Errorf("record %#x with sum %#x is lost, or has another past; %d rows of %d", i.ID, i.Sum, len(got), len(want))
		}
		w.count(RowsLost, 1)
	}
	for _, i := range j.without(got, want) {
		if w.Settings.Guarantee != settings.AtLeastOnce || !wanted[i.ID] || !w.atRisk(i.ID) {
			return fmt.Errorf("record %#x with sum %#x is repeated, or made up; %d rows of %d", i.ID, i.Sum, len(got), len(want))
		}
		w.count(RowsRepeated, 1)
	}
	return nil
}

func idsOf(items []item) map[uint64]bool {
	ids := map[uint64]bool{}
	for _, i := range items {
		ids[i.ID] = true
	}
	return ids
}
