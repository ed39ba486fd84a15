package worker

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// follow brings the causal logs in line with a view that has just been adopted.
func (n *Node) follow(former *protocol.View) {
	if !n.member || n.view.Generation != former.Generation || len(n.view.Tasks) == 0 {
		n.closeLogs()
	}
	if !n.member || len(n.view.Tasks) == 0 {
		return
	}
	if n.logs == nil {
		n.openLogs()
	}
	n.forgetJournals()
	for id, offset := range n.view.Offsets {
		n.logs.Truncate(id, offset)
	}
	if n.scribe != nil {
		n.scribe.wake()
	}
}

func (n *Node) openLogs() {
	s, topology := n.cfg.Settings, n.topology
	cfg := causallog.Config{
		Pool: n.pool, Scratch: n.cfg.Scratch, Parallelism: topology.Parallelism(),
		Past:  func(id int) *roaring.Bitmap { return topology.Tasks[id].Past },
		Depth: s.CausalDepth, Prune: s.CausalPrune, Flat: s.CausalEncoding == settings.FlatDeltas,
	}
	if s.Guarantee == settings.AtMostOnce {
		cfg.Depth = -1 // nothing would notice a source's log that came up short
	}
	if !n.edges.immediate.IsEmpty() {
		cfg.Depth = -1 // A sink's worker must hold all that its output depends on.
	}
	n.logs = causallog.NewStore(cfg)
	for id := range n.announced {
		n.announced[id] = task.MinTime
	}
}

func (n *Node) closeLogs() {
	if n.logs == nil {
		return
	}
	if err := n.logs.Close(); err != nil {
		n.cfg.Logger.Warn("closing the causal logs", "error", err)
	}
	if n.scribe != nil {
		n.scribe.closed = true
		n.scribe.wake()
	}
	n.logs, n.causalSpillErr, n.scribe, n.journalReader = nil, nil, nil, journalReader{}
	for _, l := range n.links {
		l.cursor = nil
	}
}

func (n *Node) cursor(l *link) *causallog.Cursor {
	if l.cursor == nil {
		l.cursor = n.logs.NewCursor()
	}
	return l.cursor
}

func (n *Node) newRound() *replay.Round {
	var others []uint64
	for _, m := range n.view.Members {
		if m.ID != n.self.ID {
			others = append(others, uint64(m.ID))
		}
	}
	return replay.NewRound(n.view.Number, others)
}

// beginRounds starts every gathering that is not finished over again, in a new view.
func (n *Node) beginRounds() {
	for _, r := range n.hosted {
		if r.round != nil {
			r.round = n.newRound()
			r.checkRound()
		}
	}
}

func (r *runner) checkRound() {
	if r.round.Done() {
		r.round = nil
		r.wake()
	}
}

// askForLogs asks each survivor that has not answered for the logs of the tasks
// that are to restart here.
func (n *Node) askForLogs() {
	for _, l := range n.links {
		var lost []int
		for _, r := range n.hosted {
			if r.round != nil && r.round.Awaits(uint64(l.peer.ID)) {
				lost = append(lost, r.id)
			}
		}
		if lost != nil {
			n.tell(l, protocol.Message{Gather: &protocol.Gather{View: n.view.Number, Tasks: lost}})
		}
	}
}

func (n *Node) onGather(l *link, g *protocol.Gather) {
	if g.View != n.view.Number || n.logs == nil {
		return // the asker will ask again when it has the newer view
	}
	// A task that was handed over may still be writing to its sink, and its successor
	// must find the target as that leaves it.
	for _, id := range g.Tasks {
		if at := slices.IndexFunc(n.closing[id], func(r *runner) bool { return !r.quiet }); at >= 0 {
			former := n.closing[id][at]
			former.onQuiet = append(former.onQuiet, func() {
				if l.member {
					n.onGather(l, g)
				}
			})
			return
		}
	}
	deltas, err := n.logs.AppendGathered(nil, n.cursor(l), g.Tasks)
	if err != nil {
		n.logsLost(l, err)
		return
	}
	n.tell(l, protocol.Message{Gathered: &protocol.Gathered{Gather: *g, Deltas: deltas}})
}

func (n *Node) onGathered(l *link, g *protocol.Gathered) {
	if n.logs == nil || g.View < n.view.Generation {
		return
	}
	if err := n.logs.Merge(n.cursor(l), g.Deltas); err != nil {
		n.fail(err)
		return
	}
	for _, id := range g.Tasks {
		if r := n.runners[id]; r != nil && r.round != nil {
			r.round.Answered(uint64(l.peer.ID), g.View)
			r.checkRound()
		}
	}
}
