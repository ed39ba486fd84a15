package worker

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/task"
)

// A replica is one copy of a task's state. As a standby it follows the completed
// checkpoints; promoted, it serves one incarnation. Its disk work runs in the
// background, one piece after another. Its methods need the node's lock.
type replica struct {
	node   *Node
	shape  *shape
	name   string
	stored *checkpoint.Replica

	queue   []func()
	working bool

	// loaded says that the state is whole, as of checkpoint epoch.
	loaded, following bool
	epoch, target     task.Epoch
	// snapshots are those whose checkpoints have not been settled.
	snapshots []snapshot
}

type snapshot struct {
	epoch task.Epoch
	*checkpoint.Snapshot
}

func (n *Node) newReplica(id int) *replica {
	t := &n.topology.Tasks[id]
	return &replica{node: n, shape: n.shape, name: t.Name, stored: n.repository.Replica(t.Vertex, t.Subtask)}
}

// do queues work, which is called with the lock and lets go of it to block.
func (s *replica) do(work func()) {
	s.queue = append(s.queue, work)
	if s.working {
		return
	}
	s.working = true
	s.node.cfg.Runtime.Go(func() {
		s.node.mu.Lock()
		defer s.node.mu.Unlock()
		for len(s.queue) > 0 {
			next := s.queue[0]
			s.queue = slices.Delete(s.queue, 0, 1)
			next()
		}
		s.working = false
	})
}

// unlocked does blocking work for a caller that holds a lock.
func unlocked(lock sync.Locker, work func() error) error {
	lock.Unlock()
	defer lock.Lock()
	return work()
}

func (s *replica) advance(epoch task.Epoch) error {
	if s.loaded && s.epoch == epoch {
		return nil
	}
	err := unlocked(&s.node.mu, func() error { return s.stored.Advance(epoch) })
	s.loaded, s.epoch = err == nil, epoch
	return err
}

// follow makes a standby load a checkpoint. One that fails tries again at the next,
// or when it is promoted, so it is at worst a cold one.
func (s *replica) follow(epoch task.Epoch) {
	s.target = epoch
	if s.following || s.loaded && s.epoch == epoch {
		return
	}
	s.following = true
	s.do(func() {
		for s.following {
			epoch, cold := s.target, !s.loaded
			switch err := s.advance(epoch); {
			case err == nil && cold:
				s.node.touch() // A handover may wait for this.
			case err != nil && s.target == epoch: // An older one may simply have been pruned.
				s.node.cfg.Logger.Warn("a standby could not load a checkpoint", "task", s.name, "checkpoint", epoch, "error", err)
			}
			s.following = s.following && s.target != epoch
		}
	})
}

// promote loads the checkpoint that an incarnation starts from.
func (s *replica) promote(epoch task.Epoch, then func(error)) {
	s.following = false
	s.do(func() { then(s.advance(epoch)) })
}

// store writes a snapshot and acknowledges it, unless its checkpoint is aborted first.
func (r *runner) store(taken *task.Snapshot, captured *checkpoint.Snapshot, pause time.Duration) {
	n, s, began := r.node, r.state, r.node.cfg.Runtime.Elapsed()
	s.snapshots = append(s.snapshots, snapshot{taken.Epoch, captured})
	s.settle(n.view.Completed, n.view.Decided)
	s.do(func() {
		if r.stopped || taken.Epoch <= n.view.Decided {
			return
		}
		if taken.Persist != nil {
			if err := unlocked(&n.mu, taken.Persist); err != nil {
				r.failed(classify(err, protocol.EndJob))
				return
			}
		}
		ack := protocol.Snapshot{Epoch: taken.Epoch, LogOffset: taken.LogOffset, Ended: taken.Ended, Pause: pause}
		ack.Visible, ack.Pending = taken.Visible, taken.Pending || taken.Calling
		switch err := unlocked(&n.mu, captured.Write); {
		case errors.Is(err, checkpoint.ErrDiscarded):
			return
		case lasting(err):
			r.failed(protocol.NewFault(protocol.EndJob, err))
		case err != nil:
			ack.Failure = err.Error()
		default:
			ack.Receipt, ack.Bytes, ack.Storing = captured.Receipt(), captured.Bytes(), n.cfg.Runtime.Elapsed()-began
		}
		n.onceHeard(func() {
			r.report.Snapshot = ack
			n.touch()
		})
	})
}

// lasting reports an error of the state store that trying again cannot cure.
func lasting(err error) bool {
	var damaged *checkpoint.DamagedError
	var budget *state.BudgetError
	return errors.As(err, &damaged) || errors.As(err, &budget)
}

// settle tells the store which of its snapshots count.
func (s *replica) settle(completed, settled task.Epoch) {
	s.snapshots = slices.DeleteFunc(s.snapshots, func(taken snapshot) bool {
		if taken.epoch == completed {
			s.stored.Completed(completed)
		} else if taken.epoch <= settled {
			taken.Discard()
		}
		return taken.epoch <= settled
	})
}

func (s *replica) close(then func()) {
	s.following = false
	for _, taken := range s.snapshots {
		taken.Discard()
	}
	s.snapshots = nil
	s.do(func() {
		if err := unlocked(&s.node.mu, s.stored.Close); err != nil {
			s.node.cfg.Logger.Warn("closing a task's state", "task", s.name, "error", err)
		}
		s.loaded = false
		then()
	})
}
