package source

import (
	"time"

	"github.com/reprise-stream/reprise/task"
)

// A source's task that runs ahead of the others in event time makes later steps hold state
// for all that lies between. So by default one with a backlog lets them catch up. Its lead
// is counted in its own work, which suits any rate of event time.
//
// That cannot deadlock, nor stall the job behind a task that has failed, because the wait is
// bounded. A task that has waited in vain reads twice as far before it waits again.
const (
	// Between two announcements lie at least so many records, and so much time: each wakes
	// other workers, and a shorter lead would end whenever one lost its processor.
	alignEvery = 1 << 13
	alignPause = 3 * time.Millisecond
	// alignLead is how many announcements a task may be ahead.
	alignLead = 2
	alignWait = 10 * time.Millisecond
)

// alignment steers only when a live source reads.
type alignment struct {
	// records have been read since the last announcement, and past is the latest of those.
	records     int
	announcedAt time.Duration
	past        [alignLead + 1]int64
	count       int
	// waits says that the task is waiting, for at most alignWait after announcedAt.
	waits bool
	// exempt is for how many more announcements it does not wait, and nextExempt the next such number.
	exempt, nextExempt int
}

func (s *source[T]) aligns() bool {
	return s.c.Head().Aligns() && s.time.MaxDrift == 0 && s.c.Parallelism > 1
}

// ahead reports that the task should read nothing for now.
func (s *source[T]) ahead() bool {
	a := &s.alignment
	if a.due(s.now) {
		a.advance(s.c.Head().Watermark(), s.now)
		s.announce(s.c.Head().Watermark())
	}
	if !a.waits {
		return false
	}
	left := a.announcedAt + alignWait - s.now
	// One that has said nothing, or has no watermark yet, holds nobody back.
	if slowest := s.c.Env.Slowest(); slowest == task.MinTime || slowest >= a.past[0] {
		a.waits, a.nextExempt = false, 0
	} else if left <= 0 {
		a.waits, a.exempt, a.nextExempt = false, a.nextExempt, 2*a.nextExempt+1
	}
	s.c.Head().SetAligning(a.waits)
	if a.waits {
		s.retryAfter(left)
	}
	return a.waits
}

func (a *alignment) due(now time.Duration) bool {
	return a.records >= alignEvery && now-a.announcedAt >= alignPause
}

func (a *alignment) advance(watermark int64, now time.Duration) {
	copy(a.past[:], a.past[1:])
	a.past[alignLead], a.records, a.announcedAt, a.count = watermark, 0, now, a.count+1
	a.waits = a.count > alignLead && a.exempt == 0
	a.exempt = max(0, a.exempt-1)
}

// caughtUp follows a poll that has found nothing to read. Such a task is not behind, whatever its watermark.
func (s *source[T]) caughtUp() {
	if s.behind() == task.MaxTime {
		s.announce(task.MaxTime)
		s.alignment = alignment{}
		s.c.Head().SetAligning(false)
	}
}
