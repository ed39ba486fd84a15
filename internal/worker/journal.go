package worker

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// journalRetry is the pause after the journal could not be written.
const journalRetry = 100 * time.Millisecond

// A scribe writes this worker's journal, for one generation. To the causal logs the
// journal is one more peer, with a cursor. All tasks that ask during one write share
// the next.
type scribe struct {
	node *Node
	id   journal.ID
	wake func()
	// begun says that the journal has an entry.
	begun, closed bool
	// trimmed counts the segments that have gone, or are going.
	trimmed int

	// These belong to the scribe's goroutine.
	writer *journal.Writer
	// written is what the journal is sure to hold, and cursor that with the entry.
	written, cursor *causallog.Cursor
	entry           []byte
	serving         []request
	again           time.Duration
	failing         bool
	cuts            []cut
	// covered counts the segments that can go.
	covered int
}

// A cut says that so many segments can go once a checkpoint covers upTo.
type cut struct {
	segments int
	upTo     *causallog.Cursor
}

type request struct {
	runner *runner
	ticket uint64
}

func (n *Node) writeJournal() {
	if n.scribe == nil {
		s := &scribe{node: n, id: n.view.Journal(*n.view.Member(n.self.ID)), written: n.logs.NewCursor()}
		s.writer = journal.NewWriter(n.cfg.Repository.Objects(), s.id, s.isCurrent)
		n.scribe, s.wake = s, n.cfg.Runtime.Spawn(s.step)
	}
	n.scribe.wake()
}

func (s *scribe) isCurrent() (bool, error) {
	_, stored, err := coordinator.ReadRecord(s.node.cfg.Records)
	return stored != nil && stored.Writes(s.id), err
}

func (s *scribe) step() time.Duration {
	n := s.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.closed {
		_ = unlocked(&n.mu, s.writer.Close) // All that counts has been synced.
		return sched.Done
	}
	s.trim()
	if early := s.again - n.cfg.Runtime.Elapsed(); early > 0 {
		return early
	}
	err := s.collect()
	if err == nil && len(s.entry) > 0 {
		err = unlocked(&n.mu, s.write)
	}
	switch {
	case s.closed:
	case errors.Is(err, journal.ErrFenced):
		s.onFenced()
	case err != nil:
		if !s.failing {
			n.cfg.Logger.Warn("the journal cannot be written; until it can, output waits for checkpoints", "error", err)
		}
		s.failing, s.again = true, n.cfg.Runtime.Elapsed()+journalRetry
		return journalRetry
	default:
		s.failing = false
		if len(s.entry) > 0 && !s.begun {
			s.begun = true
			n.touch()
		}
		for _, served := range s.serving {
			served.runner.onSecured(served.ticket)
		}
	}
	return sched.Forever // Whoever has asked meanwhile has woken this goroutine.
}

// onFenced gives up, since a view that this worker has yet to see has replaced it.
// If it is a member after all, a changed job has sealed the journal and was then
// refused. A new generation brings a new one.
func (s *scribe) onFenced() {
	n := s.node
	current := false
	err := unlocked(&n.mu, func() (err error) {
		current, err = s.isCurrent()
		return err
	})
	s.again = n.cfg.Runtime.Elapsed() + n.cfg.Settings.FailureTimeout
	if err == nil && current && !s.closed {
		for _, r := range n.hosted {
			r.failed(protocol.NewFault(protocol.RollBack, fmt.Errorf("worker %s: %w", n.self.Name, journal.ErrFenced)))
		}
	}
}

// collect makes the next entry.
func (s *scribe) collect() (err error) {
	n := s.node
	s.serving, s.entry = s.serving[:0], s.entry[:0]
	for _, r := range n.hosted {
		if r.wanted > r.secured && n.journals(r.id) && !n.view.OutputCommit.Stopping {
			s.serving = append(s.serving, request{r, r.wanted})
		}
	}
	if len(s.serving) > 0 {
		s.cursor = s.written.Clone()
		s.entry, err = n.logs.AppendLogs(s.entry, s.cursor, func(task int) bool {
			return slices.ContainsFunc(s.serving, func(asked request) bool { return asked.runner.info.Past.ContainsInt(task) })
		})
	}
	return err
}

func (s *scribe) write() error {
	if err := s.writer.Append(s.entry); err != nil {
		return err
	}
	s.written = s.cursor
	last := s.covered
	if len(s.cuts) > 0 {
		last = s.cuts[len(s.cuts)-1].segments
	}
	if finished := s.writer.Cut(); finished > last {
		s.cuts = append(s.cuts, cut{finished, s.written})
	}
	return nil
}

func (s *scribe) trim() {
	n, before := s.node, s.covered
	for ; len(s.cuts) > 0 && s.cuts[0].upTo.Within(n.view.Offsets); s.cuts = s.cuts[1:] {
		s.covered = s.cuts[0].segments
	}
	if s.covered == before {
		return
	}
	from, to := s.trimmed, s.covered
	s.trimmed = to
	n.background(func() error { return journal.Trim(n.cfg.Repository.Objects(), s.id, from, to) }, func(err error) {
		if err != nil {
			s.trimmed = min(s.trimmed, from)
			n.cfg.Logger.Warn("old parts of the journal could not be removed; they will go with the next", "error", err)
		}
	})
}
