package peers

import (
	"maps"
	"time"

	"github.com/reprise-stream/reprise/internal/backoff"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
)

const firstRedial = time.Millisecond

// A Dialer paces the attempts to reach other processes. It has one owner, and no I/O.
type Dialer struct {
	heartbeat time.Duration
	addresses map[string]*address
}

// An Attempt is what a dial is meant for.
type Attempt struct {
	// Target is Nobody if any coordinator at the address will do.
	Target protocol.ID
	// Probe says that the dial only wants to see who listens.
	Probe bool
}

type address struct {
	Attempt
	underWay bool
	attempts int
	next     time.Duration
}

// NewDialer returns a Dialer that tries an address at least four times in a heartbeat.
func NewDialer(heartbeat time.Duration) *Dialer {
	return &Dialer{heartbeat: heartbeat, addresses: map[string]*address{}}
}

// Begin reports whether to dial an address now, and otherwise when to ask again.
func (d *Dialer) Begin(now time.Duration, addr string, attempt Attempt) (dial bool, wait time.Duration) {
	a := d.addresses[addr]
	if a == nil {
		a = &address{}
		d.addresses[addr] = a
	}
	switch {
	case a.underWay:
		return false, sched.Forever
	case now < a.next:
		return false, a.next - now
	}
	a.Attempt, a.underWay = attempt, true
	return true, sched.Forever
}

// End takes the end of a dial, however that went, and returns what it was meant for.
func (d *Dialer) End(now time.Duration, addr string) Attempt {
	a := d.addresses[addr]
	a.underWay, a.next = false, now+backoff.Delay(firstRedial, d.heartbeat/4, a.attempts)
	a.attempts++
	return a.Attempt
}

// Tick lets the back-off start small again after a quiet spell.
func (d *Dialer) Tick(now time.Duration) {
	maps.DeleteFunc(d.addresses, func(_ string, a *address) bool { return !a.underWay && now > a.next+d.heartbeat })
}
