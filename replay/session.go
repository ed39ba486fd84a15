package replay

import (
	"fmt"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
)

// Config describes an incarnation as its snapshot has it.
type Config struct {
	Task string
	// Log is the gathered log, from the snapshot on.
	Log             []byte
	Inputs, Outputs []Channel
	// Exact makes the replay prove that it has made the frames that its receivers hold.
	Exact bool
	// Shared says that frames carry determinants, so that the log covers every frame that
	// a survivor holds.
	Shared bool
}

// A Channel is one of a task's inputs or outputs.
type Channel struct {
	// Peer names the task at the other end.
	Peer string
	At   encoding.Position
}

// A Session is one incarnation's way from its snapshot to being live. It hands out the log,
// turn by turn, and checks that the task does what it did before.
type Session struct {
	cfg   Config
	phase Phase
	// at is the place in the log, and before the place before the last Next.
	at, before place
	// outputs and unclaimed are for deduplicate.go.
	outputs   []output
	unclaimed int
}

type place struct {
	rest  []byte
	taken int
}

// NewSession checks a gathered log. It also returns what the task needs of each input's
// sender, which must send those frames again from its in-flight log, or make them again.
func NewSession(cfg Config) (*Session, []Claim, error) {
	claims := make([]Claim, len(cfg.Inputs))
	for i, input := range cfg.Inputs {
		claims[i] = Claim{Received: input.At, Consumed: input.At.Next}
	}
	for log := cfg.Log; len(log) > 0; {
		d, rest, err := causallog.Next(log)
		if err != nil {
			return nil, nil, fmt.Errorf("replay: the log of task %s: %w", cfg.Task, err)
		}
		if d.Kind == causallog.Input && d.Index < len(claims) {
			claims[d.Index].Consumed++
		}
		log = rest
	}
	s := &Session{cfg: cfg, at: place{rest: cfg.Log}}
	for _, channel := range cfg.Outputs {
		s.outputs = append(s.outputs, output{Channel: channel})
	}
	s.awaitClaims(len(s.outputs))
	return s, claims, nil
}

// Phase returns AwaitingClaims, Replaying or Live.
func (s *Session) Phase() Phase { return s.phase }

// Next takes the turn that the task must repeat now, if there is one. At the end of the log
// the session goes live instead. inlets is how many sources and calls the task has.
func (s *Session) Next(inlets int) (turn causallog.Determinant, found bool, err error) {
	if s.phase != Replaying {
		return turn, false, nil
	}
	turn, rest, err := causallog.Next(s.at.rest)
	switch {
	case err != nil: // NewSession has checked the log, so this is its end.
		return turn, false, s.goLive()
	case !turn.Kind.BeginsTurn():
		return turn, false, s.diverged("the log has a %s that the code did not ask for", turn.Kind)
	case turn.Kind == causallog.Input && turn.Index >= len(s.cfg.Inputs),
		(turn.Kind == causallog.Read || turn.Kind == causallog.Completion) && turn.Index >= inlets:
		return turn, false, s.diverged("the log has a %s from number %d, which the task lacks", turn.Kind, turn.Index)
	}
	s.before, s.at = s.at, place{rest, s.at.taken + 1}
	return turn, true, nil
}

// PutBack undoes Next, for a turn whose frame or records have not arrived.
func (s *Session) PutBack() { s.at = s.before }

// Consuming checks the frame that an Input turn is about to take. If it is another than
// before, the fault is its sender's.
func (s *Session) Consuming(turn causallog.Determinant, frame encoding.Frame) error {
	if uint64(frame.Checksum) == turn.Value {
		return nil
	}
	return &DivergedError{
		Task:     s.cfg.Inputs[turn.Index].Peer,
		Evidence: fmt.Sprintf("its frame %d differs from the one that %s consumed before", frame.Sequence, s.cfg.Task),
	}
}

// Ask takes the determinant that an operator asks for in the middle of a turn, such as a
// call's result. Logs hold whole turns, so anything else there means that the code has diverged.
func (s *Session) Ask(kind causallog.Kind) (causallog.Determinant, error) {
	d, rest, err := causallog.Next(s.at.rest)
	switch {
	case err != nil:
		return causallog.Determinant{}, s.diverged("the code asked for a %s that it did not ask for before", kind)
	case d.Kind != kind:
		return causallog.Determinant{}, s.diverged("the log has a %s, but the code asked for a %s", d.Kind, kind)
	}
	s.at = place{rest, s.at.taken + 1}
	return d, nil
}

// goLive lets the task decide for itself from here on. That is safe only if nobody depends
// on a frame that it has yet to make, since it might now make another.
func (s *Session) goLive() error {
	s.phase, s.cfg.Log, s.at.rest, s.before = Live, nil, nil, place{}
	if !s.cfg.Exact {
		return nil
	}
	for _, out := range s.outputs {
		held := out.claim.Received.Next
		if out.At.Next < held && s.cfg.Shared {
			return s.diverged("it made fewer frames than %s holds", out.Peer)
		}
		if owed := max(held, out.claim.Consumed); out.At.Next < owed {
			return &OrphanError{Task: s.cfg.Task, Orphan: out.Peer, Missing: owed - out.At.Next}
		}
	}
	return nil
}

func (s *Session) diverged(format string, args ...any) *DivergedError {
	return &DivergedError{Task: s.cfg.Task, Evidence: fmt.Sprintf("at determinant %d, ", s.at.taken) + fmt.Sprintf(format, args...)}
}
