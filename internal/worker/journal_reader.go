package worker

import (
	"errors"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/storage/journal"
	"github.com/reprise-stream/reprise/internal/storage/migration"
	"github.com/reprise-stream/reprise/task"
)

// catchUpTimeouts is how many failure time-outs a sink may come no closer to its mark.
const catchUpTimeouts = 2

// journalReader merges the journals of lost workers into this generation's logs, and takes
// the pushes and marks from those that are abandoned.
type journalReader struct {
	merged    []journal.ID
	migration *plan.Migration
	reading   bool
}

// needsJournals reports whether a task must wait for journalsRead.
func (n *Node) needsJournals(task int) bool {
	return n.edges.secured.ContainsInt(task) || len(n.view.OutputCommit.Abandoned) > 0
}

// forgetJournals follows a view.
func (n *Node) forgetJournals() {
	if len(n.view.OutputCommit.Lost) == 0 {
		n.merged = nil
	}
	if len(n.view.OutputCommit.Abandoned) == 0 {
		n.migration = nil
	}
}

// journalsRead reports whether all that the view lists has been read, and else sees to it.
func (n *Node) journalsRead() bool {
	view, logs, objects, job := n.view, n.logs, n.cfg.Repository.Objects(), n.topology
	lost := slices.DeleteFunc(slices.Clone(view.OutputCommit.Lost), func(id journal.ID) bool { return slices.Contains(n.merged, id) })
	migrates := len(view.OutputCommit.Abandoned) > 0 && n.migration == nil
	if done := len(lost) == 0 && !migrates; done || n.reading {
		return done
	}
	n.reading = true
	entries := make([][][]byte, len(lost))
	var owed *migration.Result
	n.background(func() (err error) {
		for i := 0; i < len(lost) && err == nil; i++ {
			entries[i], err = journal.Seal(objects, lost[i], view.Known(lost[i], view.OutputCommit.Parallelism, view.Offsets))
		}
		if err == nil && migrates {
			// The coordinator has made sure that what does not fit may be dropped.
			owed, err = migration.Read(objects, view, job, func(_, _ string) bool { return true })
		}
		return err
	}, func(err error) {
		if logs != n.logs {
			return
		}
		n.reading = false
		if view.Completed != n.view.Completed { // They may have been pruned meanwhile.
			lost, owed, err = nil, nil, nil
		}
		if owed != nil && owed.Misfit != "" {
			err = &task.DoubtError{Text: "the journals cannot be replayed, and " + owed.Misfit}
		} else if owed != nil {
			n.migration, owed.CatchUpTimeout = &owed.Migration, catchUpTimeouts*n.cfg.Settings.FailureTimeout
		}
		n.mergeJournals(lost, entries, err)
	})
	return false
}

func (n *Node) mergeJournals(lost []journal.ID, entries [][][]byte, err error) {
	for i := 0; i < len(lost) && err == nil; i++ {
		if err = n.logs.Restore(entries[i]); err == nil {
			n.merged = append(n.merged, lost[i])
		}
	}
	final := lasting(err) || errors.As(err, new(*task.DoubtError))
	if err != nil && !final {
		n.cfg.Logger.Warn("the journals cannot be read; trying again", "error", err)
	}
	for _, r := range n.hosted {
		switch {
		case r.inputs != nil || !n.needsJournals(r.id):
		case final:
			r.failed(classify(err, protocol.EndJob))
		case err != nil:
			r.notBefore = max(r.notBefore, n.cfg.Runtime.Elapsed()+journalRetry)
		}
		r.wake()
	}
}
