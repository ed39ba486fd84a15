package journals

import (
	"slices"
	"sync/atomic"

	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// A trimmer removes the segments of a journal that checkpoints have covered.
type trimmer struct {
	cuts []cut
	// finished counts the segments that are full, and removed those that have gone.
	finished int
	removed  atomic.Int64
}

// A cut says that so many segments can go once a checkpoint covers the logs up to ends.
type cut struct {
	segments int
	ends     []uint64
}

func (t *trimmer) note(finished int, ends []uint64) {
	if finished > t.finished {
		t.finished, t.cuts = finished, append(t.cuts, cut{finished, slices.Clone(ends)})
	}
}

func (c cut) coveredBy(offsets []uint64) bool {
	for log, end := range c.ends {
		if end > offsets[log] {
			return false
		}
	}
	return true
}

func (t *trimmer) trim(cfg *Config, offsets []uint64) {
	covered := 0
	for ; len(t.cuts) > 0 && t.cuts[0].coveredBy(offsets); t.cuts = t.cuts[1:] {
		covered = t.cuts[0].segments
	}
	if covered > 0 {
		cfg.Runtime.Go(t.remover(cfg, covered))
	}
}

// remover is apart from trim so that trim allocates nothing.
func (t *trimmer) remover(cfg *Config, covered int) func() {
	return func() {
		if err := journal.Trim(cfg.Objects, cfg.ID, int(t.removed.Load()), covered); err != nil {
			cfg.Logger.Warn("old parts of the journal could not be removed; they will go with the next", "error", err)
			return
		}
		t.removed.Store(int64(covered))
	}
}
