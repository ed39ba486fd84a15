package journals

import (
	"slices"
	"time"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/journal"
	"github.com/reprise-stream/reprise/internal/storage/migration"
	"github.com/reprise-stream/reprise/task"
)

// A Reader merges the journals of lost workers into a generation's logs, and takes the pushes
// and marks from those that are abandoned. It has one owner, and does no I/O: it hands out a
// Reading to run, and takes that back.
type Reader struct {
	Logs     *causallog.Store
	Objects  checkpoint.Objects
	Topology *topology.Topology
	// CatchUpTimeout is as in a plan.Migration.
	CatchUpTimeout time.Duration

	merged    []journal.ID
	migration *plan.Migration
	reading   bool
}

// A Reading is the blocking part of the work.
type Reading struct {
	reader   *Reader
	view     *protocol.View
	lost     []journal.ID
	migrates bool

	entries [][][]byte // by lost journal
	owed    *migration.Result
}

// Follow forgets the journals that a checkpoint has covered.
func (r *Reader) Follow(view *protocol.View) {
	if len(view.OutputCommit.Lost) == 0 {
		r.merged = nil
	}
	if len(view.OutputCommit.Abandoned) == 0 {
		r.migration = nil
	}
}

// Migration returns what the abandoned journals still bind the job to, or nil.
func (r *Reader) Migration() *plan.Migration { return r.migration }

// Unread reports that a view lists journals that have not been read.
func (r *Reader) Unread(view *protocol.View) bool { return r.unread(view) != nil }

func (r *Reader) unread(view *protocol.View) *Reading {
	lost := slices.DeleteFunc(slices.Clone(view.OutputCommit.Lost), func(id journal.ID) bool { return slices.Contains(r.merged, id) })
	migrates := len(view.OutputCommit.Abandoned) > 0 && r.migration == nil
	if len(lost) == 0 && !migrates {
		return nil
	}
	return &Reading{reader: r, view: view, lost: lost, migrates: migrates}
}

// Begin returns nil if there is nothing to read, or a Reading is out.
func (r *Reader) Begin(view *protocol.View) *Reading {
	if r.reading {
		return nil
	}
	reading := r.unread(view)
	r.reading = reading != nil
	return reading
}

// Run fences the journals, so that a writer that is only paused adds nothing, and reads them.
func (g *Reading) Run() (err error) {
	for _, id := range g.lost {
		entries, err := journal.Seal(g.reader.Objects, id, g.view.Known(id, g.view.OutputCommit.Parallelism, g.view.Offsets))
		if err != nil {
			return err
		}
		g.entries = append(g.entries, entries)
	}
	if g.migrates {
		// The coordinator has made sure that what does not fit may be dropped.
		g.owed, err = migration.Read(g.reader.Objects, g.view, g.reader.Topology, func(_, _ string) bool { return true })
	}
	return err
}

// End takes back a Reading, with what its Run returned and the view as it is now.
func (r *Reader) End(g *Reading, err error, view *protocol.View) error {
	r.reading = false
	switch {
	case view.Completed != g.view.Completed:
		return nil // They may have been pruned meanwhile.
	case err != nil:
		return err
	case g.owed != nil && g.owed.Mismatch != "":
		return &task.DoubtError{Text: "the journals cannot be replayed, and " + g.owed.Mismatch}
	case g.owed != nil:
		g.owed.CatchUpTimeout = r.CatchUpTimeout
		r.migration = &g.owed.Migration
	}
	for i, id := range g.lost {
		if err := r.Logs.Restore(g.entries[i]); err != nil {
			return err
		}
		r.merged = append(r.merged, id)
	}
	return nil
}
