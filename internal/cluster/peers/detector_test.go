package peers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// A crowd is processes 1 to n, of which 1 coordinates, and the ways between them that are cut.
type crowd struct {
	view      protocol.View
	detectors map[protocol.ID]*peers.Detector
	paused    protocol.ID
	// said is what each has last heard each other suspect.
	said map[[2]protocol.ID][]protocol.ID
}

func newCrowd(size protocol.ID) *crowd {
	c := &crowd{detectors: map[protocol.ID]*peers.Detector{}, said: map[[2]protocol.ID][]protocol.ID{}}
	c.view.Coordinator.ID = 1
	for id := protocol.ID(1); id <= size; id++ {
		c.view.Members, c.detectors[id] = append(c.view.Members, protocol.Member{ID: id}), &peers.Detector{}
	}
	return c.run(3, nil)
}

func (c *crowd) run(pulses int, cut func(from, to protocol.ID) bool) *crowd {
	for range pulses {
		for _, m := range c.view.Members {
			if m.ID == c.paused {
				continue
			}
			c.detectors[m.ID].Pulse(m.ID, &c.view, func(from protocol.ID) (bool, []protocol.ID) {
				heard := from != c.paused && (cut == nil || !cut(from, m.ID))
				if heard {
					c.said[[2]protocol.ID{from, m.ID}] = c.detectors[from].Suspects()
				}
				return heard, c.said[[2]protocol.ID{from, m.ID}]
			})
		}
	}
	return c
}

func (c *crowd) pause(id protocol.ID, pulses int) *crowd {
	c.paused = id
	c.run(pulses, nil).paused = protocol.Nobody
	return c
}

type verdict struct {
	lost []protocol.ID
	side peers.Side
}

func (c *crowd) verdictOf(id protocol.ID) (v verdict) {
	losses, side := c.detectors[id].Losses()
	for _, lost := range losses {
		v.lost = append(v.lost, lost.ID)
	}
	v.side = side
	return v
}

func TestAProcessIsCutOffOnlyIfNobodyIsInTouchWithIt(t *testing.T) {
	type way = func(from, to protocol.ID) bool
	lost := func(side peers.Side, ids ...protocol.ID) verdict { return verdict{ids, side} }
	for name, c := range map[string]struct {
		size        protocol.ID
		cut         way
		first, last verdict
	}{
		"isolated":            {3, func(from, to protocol.ID) bool { return from == 3 || to == 3 }, lost(peers.Majority, 3), lost(peers.Minority, 1, 2)},
		"mute":                {3, func(from, _ protocol.ID) bool { return from == 3 }, lost(peers.Majority, 3), lost(peers.Minority, 1, 2)},
		"deaf":                {3, func(_, to protocol.ID) bool { return to == 3 }, lost(peers.Majority, 3), lost(peers.Minority, 1, 2)},
		"one way between two": {3, func(from, to protocol.ID) bool { return from == 3 && to == 1 }, lost(peers.Majority), lost(peers.Majority)},
		"two halves":          {4, func(from, to protocol.ID) bool { return from <= 2 != (to <= 2) }, lost(peers.Half, 3, 4), lost(peers.Half, 1, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			crowd := newCrowd(c.size).run(peers.LeastPulses, c.cut)
			assert.Empty(t, crowd.verdictOf(1).lost, "too soon")
			crowd.run(peers.LeastPulses, c.cut)
			assert.Equal(t, c.first, crowd.verdictOf(1))
			assert.Equal(t, c.last, crowd.verdictOf(c.size))
			assert.Equal(t, lost(peers.Majority), crowd.run(2, nil).verdictOf(1), "healed")
		})
	}
}

func TestAProcessThatWasPausedBlamesNobody(t *testing.T) {
	c := newCrowd(2).pause(1, 100)
	for range peers.LeastPulses {
		assert.Empty(t, c.run(1, nil).verdictOf(1).lost)
	}
}

func TestALongSilenceEarnsPatienceForAWhile(t *testing.T) {
	c := newCrowd(3).pause(3, 9).run(1, nil)
	assert.Empty(t, c.pause(3, 18).verdictOf(1).lost)
	assert.Len(t, c.pause(3, 2).verdictOf(1).lost, 1)
	assert.Len(t, c.run(1800, nil).pause(3, 12).verdictOf(1).lost, 1)
}
