package worker

import (
	"errors"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// CoordinatorConfig is what a process needs to know to coordinate.
type CoordinatorConfig struct {
	// Election, if set, makes the process wait until the job has no coordinator.
	Election *Election
	// Workers is how many workers the job waits for.
	Workers int
	// Only keeps tasks out of this process.
	Only bool
	// Savepoint, DropSteps and FallBack are as in coordinator.Start.
	Savepoint checkpoint.Objects
	DropSteps []string
	FallBack  bool
	// Folder opens the place for a new savepoint.
	Folder func(dir string) checkpoint.Objects
	// Place is as in coordinator.Config.
	Place func(task, members int) int
}

// A leader drives the coordinator: it does its disk work and spreads its decisions.
type leader struct {
	*coordinator.Coordinator
	node   *Node
	record *coordinator.Record
	// origin is the time of day at which the runtime's clock read 0.
	origin int64
	// lingered counts the heartbeats since the job ended.
	lingered int
}

// A succession is the record as a new coordinator has read it, and the view that it
// goes on from.
type succession struct {
	record *coordinator.Record
	view   *protocol.View
}

// appoint makes this process the fixed coordinator.
func (n *Node) appoint() error {
	record, view, err := coordinator.ReadRecord(n.cfg.Records)
	if err == nil {
		view, err = n.prepare(view)
	}
	if err != nil {
		return err
	}
	return n.lead(&succession{record, view})
}

// prepare checks the stored state, as a job's start does. It needs no lock.
func (n *Node) prepare(stored *protocol.View) (*protocol.View, error) {
	cfg, lead := n.cfg, n.cfg.CoordinatorConfig
	edges, err := edgesOf(cfg.Topology, cfg.Settings)
	if err != nil {
		return nil, err
	}
	return coordinator.Prepare(cfg.Repository, stored, coordinator.Start{
		Run: uint64(n.drawID()), Topology: cfg.Topology, Fingerprint: n.terms.Fingerprint(), FormerJob: cfg.FormerJob,
		Savepoint: lead.Savepoint, DropSteps: lead.DropSteps, FallBack: lead.FallBack, AcceptDoubt: cfg.Settings.InDoubt == settings.ContinueInDoubt, Logger: cfg.Logger,
		Replicated: edges.replicated(),
	})
}

// lead makes this process the coordinator, provided that its first write succeeds.
func (n *Node) lead(from *succession) error {
	cfg, now := n.cfg, n.cfg.Runtime.Elapsed()
	s, err := n.shapeOf(from.view)
	if err != nil {
		return err
	}
	machine := coordinator.New(coordinator.Config{
		Self: n.self, Topology: s.topology, Settings: cfg.Settings, Workers: cfg.CoordinatorConfig.Workers, Place: cfg.CoordinatorConfig.Place, Logger: cfg.Logger,
		Releases: !s.edges.secured.IsEmpty(), Immediate: !s.edges.immediate.IsEmpty(), Journalled: !s.edges.journalled.IsEmpty(),
	}, from.view, now)
	n.leader = &leader{Coordinator: machine, node: n, record: from.record, origin: cfg.Runtime.Wall() - int64(now)}
	for _, l := range n.links {
		l.orders = nil
	}
	n.followSeat()
	n.touch()
	return nil
}

// presides reports that this process is the coordinator, and not only trying to be.
func (n *Node) presides() bool { return n.leader != nil && (!n.elects() || n.leader.View() != nil) }

// members lists the workers that are worth a probe if they are not connected.
func (l *leader) members() []protocol.Member {
	if over, _ := l.Outcome(); over {
		return nil
	}
	return l.Members()
}

func (l *leader) tick(now time.Duration) {
	if over, _ := l.Outcome(); over {
		l.lingered++
	}
	l.Tick(now)
	l.confirmSeat()
}

func (l *leader) step(now time.Duration) time.Duration {
	n := l.node
	if _, failure := l.Outcome(); errors.Is(failure, coordinator.ErrDeposed) {
		// The job goes on, under another.
		if n.elects() {
			n.stepDown()
		} else {
			n.finish(failure)
		}
		return 0
	}
	fx := l.Step(now)
	l.work(fx)
	l.spread()
	// Workers hang up when they have heard how the job ended.
	if over, failure := l.Outcome(); over && n.leader == l && (len(n.links) == 0 || l.lingered > protocol.SilentTicks) {
		n.finish(failure)
	}
	return fx.Wait
}

func (l *leader) work(fx *coordinator.Effects) {
	n, repository, clock := l.node, l.node.repository, l.node.cfg.Runtime
	if view := fx.Write; view != nil {
		n.swapping = true
		n.background(func() error { return l.record.Write(view) }, func(err error) {
			n.swapping = false
			l.Written(clock.Elapsed(), err)
		})
	}
	if seal := fx.Seal; seal != nil {
		n.background(func() error { return repository.Seal(seal.Epoch, seal.Receipts) },
			func(err error) { l.Sealed(clock.Elapsed(), seal.Epoch, err) })
	}
	if prune := fx.Prune; prune != nil {
		n.background(func() error {
			return errors.Join(repository.Prune(prune.Keep, prune.Settled), journal.Prune(repository.Objects(), prune.View, prune.Journals))
		}, l.Pruned)
	}
	if s := fx.Export; s != nil {
		epoch, stop, to := s.Epoch, s.Stop, n.cfg.CoordinatorConfig.Folder(s.Dir)
		n.background(func() error {
			if err := repository.Export(epoch, to); err != nil || !stop {
				return err
			}
			return checkpoint.MarkCommitted(to)
		}, l.Exported)
	}
}

// spread sends each worker the stored view, and then the orders that go with it.
func (l *leader) spread() {
	n, view, orders := l.node, l.View(), l.Orders()
	if !n.presides() {
		return
	}
	if view != nil && (view.Run != n.view.Run || view.Version > n.view.Version) {
		if err := n.adopt(view); err != nil {
			n.finish(err)
		}
	}
	for _, link := range n.links {
		if view != nil && link.view != view {
			link.view = view
			n.tell(link, protocol.Message{View: view})
		}
		// A new link always gets them: the worker may still obey a former coordinator's.
		if link.orders == nil || *link.orders != orders {
			if orders.Over {
				n.tell(link, protocol.Message{Reply: &protocol.Reply{Status: l.status()}})
			}
			link.orders = new(orders)
			n.tell(link, protocol.Message{Orders: link.orders})
		}
	}
	if !orders.Over {
		n.obey(orders)
	}
}

// resign ends the coordinator with its process, and returns the job's outcome.
func (l *leader) resign(cause error) error {
	l.End(cause)
	_, failure := l.Outcome()
	if l.node.elects() && errors.Is(failure, coordinator.ErrDeposed) {
		return cause
	}
	return failure
}

func (l *leader) status() *protocol.Status {
	s := l.Status()
	s.Origin = l.origin
	return s
}
