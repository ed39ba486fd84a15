package hosted

import (
	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/settings"
)

// maxWindow is the most credits that a channel gets.
const maxWindow = 16

// heldShare divides the setting memory into what a worker's sinks may hold of their output. A
// checkpoint copies that several times over.
const heldShare = 16

// A reservation is a task's part of the pool, in buffers.
type reservation struct {
	// window is the credits of each input, and share what the in-flight log keeps.
	window, share     int
	receive, prefetch int
}

// reserve sets buffers aside for a task's credits and prefetch, and finds its
// in-flight log's share. Where the pool is too small for all, each is scaled down.
func (s *Set) reserve(r *runner) reservation {
	capacity := s.cfg.Pool.Usage(bufpool.Send).Capacity
	inputs, shares := 0, 0
	for _, other := range s.placement.Load().running {
		inputs += len(other.info.Inputs)
		shares += other.wantedShare()
	}
	own := reservation{window: min(max(capacity/4/max(inputs, 1), 1), maxWindow), share: r.wantedShare()}
	if room := int(float64(capacity) * (1 - s.cfg.Settings.SpillTrigger) / 2); shares > room {
		own.share = own.share * room / shares
	}
	room := capacity/2 - s.reservedBuffers
	own.receive = min(own.window*len(r.info.Inputs), room)
	if len(r.info.Outputs) > 0 && s.cfg.Settings.InflightType != settings.InMemory {
		own.prefetch = min(s.cfg.Settings.Prefetch, room-own.receive)
	}
	s.account(own, 1)
	return own
}

func (r *runner) wantedShare() int {
	s, outputs := &r.cfg.Settings, r.info.Outputs
	if len(outputs) == 0 {
		return 0
	}
	return len(outputs)*s.BuffersPerChannel + (outputs[len(outputs)-1].Edge+1)*s.BuffersPerGate
}

func (s *Set) account(r reservation, sign int) {
	s.cfg.Pool.Reserve(bufpool.Receive, sign*r.receive)
	s.cfg.Pool.Reserve(bufpool.Prefetch, sign*r.prefetch)
	s.reservedBuffers += sign * (r.receive + r.prefetch)
}

// heldBytes is what one task of a sink may hold.
func (s *Set) heldBytes() int {
	sinks := 0
	for _, r := range s.placement.Load().running {
		for _, step := range r.generation.Job.Topology.Graph.Vertices[r.info.Vertex].Steps {
			if step.Boundary != 0 && step.Boundary != plan.Pushed {
				sinks++
			}
		}
	}
	return max(int(s.cfg.Settings.Memory)/heldShare/max(sinks, 1), 1)
}

// Pressure reports whether some task cannot write to spill.dir, and whether one waits for a checkpoint.
func (s *Set) Pressure() (cannotSpill, wantsCheckpoint bool) {
	s.each(func(r *runner) {
		cannotSpill = cannotSpill || r.cannotSpill
		wantsCheckpoint = wantsCheckpoint || r.wantsCheckpoint || len(r.held) > 0 && !r.journalled
	})
	return cannotSpill, wantsCheckpoint
}
