package replay

import "github.com/reprise-stream/reprise/encoding"

// A replay makes again frames that its receivers hold already. The sender drops those: they
// go to its in-flight log, where the next recovery may need them, but are not sent.

// A Claim is a receiver's word on what it needs from a channel's sender.
type Claim struct {
	// Received is where the receiver stands. Only this decides what is sent:
	// that a frame was logged does not mean that it was delivered.
	Received encoding.Position
	// Consumed is where the log of a receiver that is itself replaying will take
	// it. The sender owes the frames before it, though nobody holds them.
	Consumed uint64
}

// An output is a channel, as far as the replay has made its frames.
type output struct {
	Channel
	claimed bool
	claim   Claim
}

// Claimed takes a receiver's claim, in any phase, and returns the first frame to send it.
func (s *Session) Claimed(channel int, claim Claim) (sendFrom uint64, err error) {
	if out := &s.outputs[channel]; s.phase != Live {
		if !out.claimed {
			s.awaitClaims(s.unclaimed - 1)
		}
		out.claimed, out.claim = true, claim
		err = s.Produced(channel, out.At)
	}
	return claim.Received.Next, err
}

// ReceiverAway withdraws a claim. If the receiver has died, its successor may be owed
// fewer frames, or more.
func (s *Session) ReceiverAway(channel int) {
	if out := &s.outputs[channel]; s.phase != Live && out.claimed {
		out.claimed, out.claim = false, Claim{}
		s.awaitClaims(s.unclaimed + 1)
	}
}

// awaitClaims stops the replay while a claim is missing, so that it cannot pass a frame
// unchecked or go live over an orphan.
func (s *Session) awaitClaims(missing int) {
	s.unclaimed, s.phase = missing, Replaying
	if missing > 0 {
		s.phase = AwaitingClaims
	}
}

// Produced takes a channel's position after each frame. Where the receiver stands, the
// running checksums show whether the dropped frames are the ones that it holds.
func (s *Session) Produced(channel int, at encoding.Position) error {
	if s.phase == Live {
		return nil
	}
	out := &s.outputs[channel]
	out.At = at
	if held := out.claim.Received; s.cfg.Exact && at.Next == held.Next && at.Sum != held.Sum {
		return s.diverged("its frames before number %d differ from those that %s holds", at.Next, out.Peer)
	}
	return nil
}
