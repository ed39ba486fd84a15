package hosted

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/task"
)

// patience is how long a new standby gives way to the job. After that it must get warm, and
// must not be outrun by the pruning of checkpoints.
const patience = 5 * time.Second

// A replica is one copy of a task's state. As a standby it follows the completed
// checkpoints; promoted, it serves one incarnation. Its disk work runs in the
// background, one piece after another.
type replica struct {
	cfg    *Config
	job    *Job
	name   string
	stored *checkpoint.Replica
	// yielder belongs to the queued work.
	yielder *sched.Yielder
	born    time.Duration

	// standsBy is true until it is promoted or closed, and due while a load is queued.
	standsBy, due atomic.Bool
	target        atomic.Uint64
	// loaded says that the state is whole, as of checkpoint epoch. Queued work writes both.
	loaded atomic.Bool
	epoch  task.Epoch

	mu      sync.Mutex
	queue   []func()
	working bool
}

func newReplica(cfg *Config, job *Job, id int) *replica {
	t := &job.Topology.Tasks[id]
	s := &replica{cfg: cfg, job: job, name: t.Name, stored: job.Repository.Replica(t.Vertex, t.Subtask), yielder: cfg.Runtime.NewYielder()}
	s.born = cfg.Runtime.Elapsed()
	s.stored.YieldBy(s.yield)
	s.standsBy.Store(true)
	return s
}

// canWait is true of a standby's first load. After a failure many begin at once, on the very
// machines on which the job is catching up.
func (s *replica) canWait() bool {
	return s.standsBy.Load() && !s.loaded.Load() && s.cfg.Runtime.Elapsed()-s.born < patience
}

func (s *replica) yield() {
	if s.canWait() {
		s.yielder.GiveWay()
	} else {
		s.yielder.Offer()
	}
}

// do queues work.
func (s *replica) do(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, work)
	if !s.working {
		s.working = true
		s.cfg.Runtime.Go(func() {
			for work := s.next(); work != nil; work = s.next() {
				s.yielder.Begin()
				work()
				s.yielder.Rest()
			}
		})
	}
}

func (s *replica) next() (work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working = len(s.queue) > 0
	if s.working {
		work = s.queue[0]
		s.queue = slices.Delete(s.queue, 0, 1)
	}
	return work
}

func (s *replica) queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue)
}

func (s *replica) load(epoch task.Epoch) error {
	if s.loaded.Load() && s.epoch == epoch {
		return nil
	}
	err := s.stored.Advance(epoch)
	s.epoch = epoch
	s.loaded.Store(err == nil)
	return err
}

// whenBehind queues a load of the newest checkpoint, unless one is queued or it is loaded.
func (s *replica) whenBehind(epoch task.Epoch, load func(task.Epoch)) {
	unchanged := s.target.Swap(uint64(epoch)) == uint64(epoch)
	if unchanged && s.loaded.Load() || s.due.Swap(true) {
		return
	}
	s.do(func() {
		s.due.Store(false)
		if s.standsBy.Load() {
			load(task.Epoch(s.target.Load()))
		}
	})
}

// follow makes a standby load a checkpoint. One that fails tries again at the next,
// or when it is promoted, so it is at worst a cold one.
func (s *replica) follow(epoch task.Epoch) {
	s.whenBehind(epoch, func(epoch task.Epoch) {
		cold := !s.loaded.Load()
		switch err := s.load(epoch); {
		case err == nil && cold:
			s.cfg.Changed() // A handover may wait for this.
		case err != nil && s.target.Load() == uint64(epoch): // An older one may simply have been pruned.
			s.cfg.Logger.Warn("a standby could not load a checkpoint", "task", s.name, "checkpoint", epoch, "error", err)
		}
	})
}

// promote loads the checkpoint that an incarnation starts from.
func (s *replica) promote(epoch task.Epoch, then func(error)) {
	s.standsBy.Store(false)
	s.do(func() { then(s.load(epoch)) })
}

func (s *replica) close(then func()) {
	s.standsBy.Store(false)
	s.do(func() {
		if err := s.stored.Close(); err != nil {
			s.cfg.Logger.Warn("closing a task's state", "task", s.name, "error", err)
		}
		s.loaded.Store(false)
		then()
	})
}
