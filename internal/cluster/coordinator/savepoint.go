package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/task"
)

// A Savepoint is a request for a fresh checkpoint: to copy out of the job, or to go on
// from at another parallelism.
type Savepoint struct {
	Dir string
	// Stop makes it the job's last checkpoint.
	Stop bool
	// Rescale, with Stop and without Dir, is what runs after it.
	Rescale *Rescale
	// Done gets the outcome once, and must not block. For a Stop that is when all
	// output up to the savepoint is committed, and for a Rescale when the new tasks run.
	Done func(error)
	// Epoch is the checkpoint to copy, once that is known.
	Epoch task.Epoch

	// after is the last checkpoint that began before the request.
	after               task.Epoch
	exporting, exported bool
	// stopped says that the job would go on but for this request.
	stopped bool
	// suspends says that the request is the coordinator's own. Until lettersDeadline it passes over
	// the checkpoints that more output would follow.
	suspends        bool
	lettersDeadline time.Duration
}

// Save takes a request for a savepoint. One is served at a time.
func (c *Coordinator) Save(s *Savepoint) {
	switch {
	case c.over || c.wanted.Ended:
		s.Done(cmp.Or(c.failure, errors.New("the job has ended")))
	case c.rescaling != nil || c.savepoint != nil && c.savepoint.Rescale != nil:
		s.Done(errors.New("a rescale is under way"))
	case c.savepoint != nil && c.savepoint.suspends:
		s.Done(errors.New("all workers are leaving"))
	case c.savepoint != nil:
		s.Done(fmt.Errorf("a savepoint to %s is under way", c.savepoint.Dir))
	case s.Rescale != nil && slices.Equal(s.Rescale.Topology.Parallelism(), c.cfg.Topology.Parallelism()):
		s.Done(nil)
	default:
		s.after, s.Epoch, c.savepoint = c.triggered, c.final, s
		c.setStopping(s.Stop && c.final == 0)
	}
}

func (c *Coordinator) claimForSavepoint(p *pending) {
	s, epoch := c.savepoint, p.epoch
	if s == nil || s.Epoch != 0 || c.final == 0 && (epoch <= s.after || p.pendingLetters && c.now < s.lettersDeadline) {
		return
	}
	s.Epoch = epoch
	if s.Stop && c.final == 0 {
		c.final, s.stopped = epoch, true
	}
}

// export waits, for a Stop, until the savepoint can say that its output is committed.
func (c *Coordinator) export() {
	if s := c.savepoint; s != nil && s.Dir != "" && s.Epoch != 0 && !s.exporting && c.stored.Completed >= s.Epoch && (!s.Stop || c.committed()) {
		s.exporting, c.effects.Export = true, s
	}
}

// Exported ends an Export. If that failed, a job that was to stop goes on.
func (c *Coordinator) Exported(err error) {
	s := c.savepoint
	if s == nil {
		return
	}
	s.exported = err == nil
	if s.exported && s.Stop {
		return
	}
	c.cancelStop()
	s.Done(err)
}

// cancelStop drops the savepoint, and with it the end of the job, if that was its doing.
func (c *Coordinator) cancelStop() {
	if c.savepoint.stopped {
		c.final, c.wanted.OutputCommit.Final = 0, false
		c.wanted.Version++
	}
	c.setStopping(false)
	c.savepoint = nil
}

func (c *Coordinator) abandonSavepoint() {
	if s := cmp.Or(c.savepoint, c.rescaling); s != nil {
		c.savepoint, c.rescaling = nil, nil
		s.Done(c.failure)
	}
}
