package sim

import (
	"errors"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/sched"
)

var errUnreachable = errors.New("the election service cannot be reached")

// A service stands for etcd. A lease lasts for failure.timeout.
type service struct {
	version   uint64
	record    []byte
	downUntil time.Duration
}

// A lease is a process's sign of life at the service.
type lease struct {
	id uint64
	// No renewal arrives from missedFrom until missedUntil.
	missedFrom, missedUntil time.Duration
	cutUntil                time.Duration
}

func (p *process) missRenewals(d time.Duration) {
	now := p.w.now
	if p.lease.missedUntil <= now {
		p.lease.missedFrom = now
	}
	p.lease.missedUntil = max(p.lease.missedUntil, now+min(d, sched.Forever-now))
}

func (p *process) cutFromService(d time.Duration) {
	p.lease.cutUntil = max(p.lease.cutUntil, p.w.now+d)
	p.missRenewals(d)
}

// reach is one way of a call to the service. What fails on the way back has happened.
func (p *process) reach() error {
	w := p.w
	w.stall(4)
	if p.dead || w.now < p.lease.cutUntil || w.now < w.service.downUntil {
		return errUnreachable
	}
	return nil
}

// ReadRecord implements registry.Records.
func (p *process) ReadRecord() (uint64, []byte, error) {
	if err := p.reach(); err != nil {
		return 0, nil, err
	}
	read := p.w.service
	return read.version, read.record, p.reach()
}

// SwapRecord implements registry.Records.
func (p *process) SwapRecord(version uint64, data []byte) error {
	w := p.w
	if err := p.reach(); err != nil {
		return err
	}
	if version != w.service.version {
		w.count(SwapsRefused, 1)
		return registry.ErrConflict
	}
	view, err := protocol.ParseRecord(data)
	if err != nil {
		return err
	}
	if w.view != nil && (view.Version < w.view.Version || view.Completed < w.view.Completed) {
		w.violate("%s stored version %d of the view over version %d", p.name, view.Version, w.view.Version)
	}
	w.service.version, w.service.record = version+1, data
	w.sawView(p, view)
	return p.reach()
}

// Announce implements registry.Leases.
func (p *process) Announce(id uint64, _, _ string) error {
	if err := p.reach(); err != nil {
		return err
	}
	p.lease.id = id
	return p.reach()
}

// Present implements registry.Leases.
func (p *process) Present() (ids []uint64, err error) {
	w := p.w
	if err := p.reach(); err != nil {
		return nil, err
	}
	for _, other := range w.all {
		if l := other.lease; l.id != 0 && (w.now >= l.missedUntil || w.now < l.missedFrom+w.Settings.FailureTimeout) {
			ids = append(ids, l.id)
		}
	}
	return ids, p.reach()
}
