package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/sched"
)

// An Election lets any worker be the coordinator.
//
// The record names the coordinator, and changes only by compare-and-swap. So whoever
// writes it next has won, and all that the former one decides from then on stays unseen.
// A takeover is therefore always safe. It is tried when the coordinator's address
// refuses a member, or its lease has run out. Silence alone is no reason: a worker that is cut
// off would depose a coordinator that all others can reach.
type Election struct {
	// Leases is nil if there are none.
	Leases registry.Leases
	// Peers, if set, lists the only addresses at which a coordinator is waited for.
	Peers []string
}

// election is how a worker keeps track of the coordinator.
type election struct {
	// seat is the coordinator, as far as is known. Of a fixed one it is only the address.
	seat protocol.Leader
	// gone is a coordinator that is known to be dead, and lostAt when its link broke.
	gone   protocol.ID
	lostAt time.Duration

	nextSurvey time.Duration
	// surveying and swapping say that the record is being read, and written.
	surveying, swapping, surveyFailing bool
	announcedAs                        protocol.ID
}

func (n *Node) elects() bool {
	return n.cfg.CoordinatorConfig != nil && n.cfg.CoordinatorConfig.Election != nil
}

// A survey is one look at who coordinates. It runs without the lock.
type survey struct {
	node *Node
	// These say how things stood when it began.
	self   protocol.Member
	seat   protocol.Leader
	gone   protocol.ID
	known  *protocol.View
	linked bool

	announced bool
	present   []uint64
	// stored is the record, if it was read and there is one.
	stored *protocol.View
	// vacancy is set if the coordinator is gone, and unfit if the job cannot go on here.
	vacancy *succession
	unfit   error
}

// elect starts a survey if one is due, and returns the time until the next.
func (n *Node) elect(now time.Duration) time.Duration {
	if !n.elects() || n.surveying || n.swapping {
		return sched.Forever
	}
	s := survey{
		node: n, self: n.self, seat: n.seat, gone: n.gone, known: n.view,
		linked: n.coordinator != nil, announced: n.announcedAs == n.self.ID,
	}
	switch {
	case n.leader != nil || s.linked && n.cfg.CoordinatorConfig.Election.Leases == nil:
		return sched.Forever
	case now < n.nextSurvey:
		return n.nextSurvey - now
	}
	n.surveying, n.nextSurvey = true, now+n.heartbeat()
	if !s.linked {
		n.nextSurvey = now + n.heartbeat()/4
	}
	n.background(s.look, func(err error) { n.surveyed(&s, err) })
	return sched.Forever
}

func (s *survey) look() (err error) {
	n, leases := s.node, s.node.cfg.CoordinatorConfig.Election.Leases
	if leases != nil && !s.announced {
		if err := leases.Announce(uint64(s.self.ID), s.self.Name, s.self.Addr); err != nil {
			return err
		}
		s.announced = true
	}
	if leases != nil && s.linked {
		if s.present, err = leases.Present(); err != nil || !s.absent(s.seat.ID) {
			return err
		}
	}
	record, stored, err := coordinator.ReadRecord(n.cfg.Records)
	// A coordinator has its lease before it writes, so this must be read second.
	s.stored = stored
	if err == nil && leases != nil {
		s.present, err = leases.Present()
	}
	if err != nil || stored != nil && !s.vacant(stored.Coordinator) {
		return err
	}
	if leases != nil && stored != nil && stored.Fingerprint != n.terms.Fingerprint() &&
		slices.ContainsFunc(stored.Members, func(m protocol.Member) bool { return !s.absent(m.ID) }) {
		return nil // The job runs on as another program, and one of its workers will take over.
	}
	s.vacancy = &succession{record, stored}
	// A process that has seen this run need not read its checkpoint through again.
	if stored != nil && stored.Run == s.known.Run && stored.Fingerprint == n.terms.Fingerprint() {
		return nil
	}
	s.vacancy.view, s.unfit = n.prepare(stored)
	if s.unfit != nil {
		// What it tripped over may be the work of a coordinator that was quicker.
		if _, now, err := coordinator.ReadRecord(n.cfg.Records); err != nil || now != nil && (stored == nil || now.Version != stored.Version) {
			s.vacancy, s.unfit = nil, nil
			return err
		}
	}
	return nil
}

func (s *survey) absent(id protocol.ID) bool {
	return s.node.cfg.CoordinatorConfig.Election.Leases != nil && !slices.Contains(s.present, uint64(id))
}

func (s *survey) vacant(seat protocol.Leader) bool {
	return seat.ID == s.gone || seat.Addr == "" || seat.Addr == s.self.Addr || s.absent(seat.ID)
}

func (n *Node) surveyed(s *survey, err error) {
	n.surveying = false
	if s.announced {
		n.announcedAs = s.self.ID
	}
	if err != nil && !n.surveyFailing {
		n.cfg.Logger.Warn("cannot see who coordinates; trying again", "error", err)
	}
	n.surveyFailing = err != nil
	sameRun := s.stored != nil && s.stored.Run == n.view.Run
	switch {
	case lasting(err):
		n.finish(err)
	case err != nil || s.self.ID != n.self.ID || sameRun && s.stored.Coordinator.Term < n.view.Coordinator.Term:
	case s.unfit != nil:
		n.finish(s.unfit)
	case s.vacancy == nil && s.stored != nil:
		n.seat = s.stored.Coordinator
		n.followSeat()
	case s.vacancy == nil:
	case sameRun && s.stored.Ended:
		n.finish(nil)
	case n.member && !s.vacancy.view.Has(n.self.ID):
		n.rejoin()
	default:
		n.takeOver(s)
	}
}

func (n *Node) takeOver(s *survey) {
	former, now := s.vacancy.view.Coordinator.ID, n.cfg.Runtime.Elapsed()
	n.cfg.Logger.Debug("trying to take over as the coordinator", "term", s.vacancy.view.Coordinator.Term+1)
	if err := n.lead(s.vacancy); err != nil {
		n.finish(err)
		return
	}
	if n.lostAt != 0 && n.byID[former] == nil {
		n.leader.Disconnected(n.lostAt, former)
	}
	for _, m := range n.leader.Members() {
		if m.ID != n.self.ID && n.byID[m.ID] == nil && (m.ID == s.gone || s.absent(m.ID)) {
			n.leader.Dead(now, m.ID)
		}
	}
}

// confirmSeat is for a coordinator that lacks workers. They may have gone to another, and
// it may have nothing to write that would show that.
func (l *leader) confirmSeat() {
	n, own := l.node, l.View()
	if !n.elects() || n.surveying || own == nil || len(own.Members) >= n.cfg.CoordinatorConfig.Workers {
		return
	}
	var stored *protocol.View
	n.surveying = true
	n.background(func() (err error) {
		_, stored, err = coordinator.ReadRecord(n.cfg.Records)
		return err
	}, func(error) {
		n.surveying = false
		if n.leader == l && stored != nil && stored.Coordinator != own.Coordinator {
			n.stepDown()
		}
	})
}

// errSteppedDown answers the requests that a coordinator was working on.
var errSteppedDown = errors.New("the coordinator has changed; ask again")

// stepDown leaves this process a worker, with the tasks that it has.
func (n *Node) stepDown() {
	former := n.leader
	n.leader, n.nextSurvey = nil, 0
	if former.View() != nil {
		n.cfg.Logger.Warn("another worker has taken over as the coordinator")
	}
	former.End(errSteppedDown)
	n.followSeat()
	n.touch()
}

// seeSeat takes note of the coordinator of a view that has just been adopted.
func (n *Node) seeSeat(seat protocol.Leader) {
	if !n.elects() {
		return
	}
	if seat.Term >= n.seat.Term {
		n.seat = seat
	}
	if n.leader != nil && seat.Term >= n.leader.Term() && seat.ID != n.self.ID {
		n.stepDown()
	}
	n.followSeat()
	n.sendRequests()
}

// followSeat picks the link to an elected coordinator from those that there are.
func (n *Node) followSeat() {
	if n.elects() && n.leader == nil {
		n.obeyLink(n.byID[n.seat.ID])
	} else if n.elects() {
		n.obeyLink(nil)
	}
}

// obeyLink sets the link on which reports go and orders come.
func (n *Node) obeyLink(l *link) {
	if l == n.coordinator {
		return
	}
	if n.coordinator != nil {
		n.lostAt = n.cfg.Runtime.Elapsed()
		n.loseRequests(n.coordinator)
	}
	n.coordinator = l
	if l != nil {
		n.gone = protocol.Nobody
	}
	n.sendRequests()
	n.touch()
}

// missed takes the news that a dial has not reached a process. If that is the
// coordinator, and it is not worth waiting for, a survey follows at once.
func (n *Node) missed(id protocol.ID, dead bool) {
	if !n.elects() || id != n.seat.ID || id == n.gone {
		return
	}
	if n.cfg.CoordinatorConfig.Election.Leases != nil && !n.member {
		return // A newcomer's own way may be what is broken, so it waits for the lease.
	}
	if peers := n.cfg.CoordinatorConfig.Election.Peers; dead || peers != nil && !slices.Contains(peers, n.seat.Addr) {
		n.gone, n.nextSurvey = id, 0
	}
}
