package source

import (
	"strings"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// This file is what a source does with the times that no next record has agreed with yet.

// An unconfirmed is the Suspect of a split's eventClock.
type unconfirmed struct {
	split string
	at    int64
}

// They are stored as further entries of State.Splits, with the time for a watermark
// and one of these before the split's name. A new field would change the schema of sources
// without event time too, whose journals could then not be replayed after an upgrade.
const (
	suspectPrefix  = "\x00"
	leftoverPrefix = "\x00\x00"
)

func (s *source[T]) withUnconfirmed(state State) State {
	for _, sp := range s.splits {
		if sp.suspect != task.MinTime && s.c.Owns(sp.Slot) {
			state.Splits = append(state.Splits, SplitState{Name: suspectPrefix + sp.Name, Watermark: sp.suspect})
		}
	}
	if s.leftover.at != task.MinTime {
		state.Splits = append(state.Splits, SplitState{Name: leftoverPrefix + s.leftover.split, Watermark: s.leftover.at})
	}
	return state
}

// restoreUnconfirmed gives a former task's leftover to its new owner alone.
func (s *source[T]) restoreUnconfirmed(saved SplitState, owner bool) {
	if name, isLeftover := strings.CutPrefix(saved.Name, leftoverPrefix); isLeftover {
		if owner {
			s.leftover = unconfirmed{name, saved.Watermark}
		}
	} else if sp := s.known[saved.Name[len(suspectPrefix):]]; sp != nil {
		sp.suspect = saved.Watermark
	}
}

// confirmAcrossSplits compares the last time of a split that has ended with that of the
// one before. Otherwise files of one record each would never move the watermark.
func (s *source[T]) confirmAcrossSplits(sp *split[T]) {
	delay := int64(s.time.Delay)
	clock := eventClock{Latest: operator.Later(s.c.Head().Watermark(), delay), Suspect: task.MinTime}
	if sp.suspect != task.MinTime {
		if s.leftover.split != sp.Name {
			clock.Suspect = s.leftover.at
		}
		clock.observe(sp.suspect)
		sp.Watermark = max(sp.Watermark, operator.Later(clock.Latest, -delay))
	}
	s.leftover = unconfirmed{sp.Name, clock.Suspect}
}

// advanceFrom returns the watermark that silence moves on. If there is none yet, the
// clock may agree with a first record, as no second one has come.
func (s *source[T]) advanceFrom() int64 {
	if fastest := s.fastest(); fastest != task.MinTime {
		return fastest
	}
	earliest := task.MaxTime
	for _, sp := range s.splits {
		if sp.suspect != task.MinTime && s.c.Owns(sp.Slot) {
			earliest = min(earliest, sp.suspect)
		}
	}
	if earliest > operator.Later(s.c.Env.Now(), operator.MaxLeap) {
		return task.MinTime
	}
	return operator.Later(earliest, -int64(s.time.Delay))
}
