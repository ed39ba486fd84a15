package sink

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
)

// laneNotes is what a checkpoint holds about a lane besides its records. It is stored,
// after a version byte, as a State's only Pending, of the epoch 0 that no Writer
// prepares. A field of its own would change the signature of every job that has a sink,
// and a changed job cannot replay its journal.
type laneNotes struct {
	// Marked says that the target has a mark of the lane, even if it has no records.
	Marked bool
	// Read is the position in the lane before which all refusals have been collected, and
	// Waiting has those that are not yet dead letters.
	Read    uint64
	Waiting []Refusal
}

const laneNotesVersion = 1

var laneNotesCodec = encoding.LazyCodec[laneNotes]()

func (n laneNotes) pending() []Pending {
	if !n.Marked && n.Read == 0 && len(n.Waiting) == 0 {
		return nil
	}
	return []Pending{{Data: laneNotesCodec().Append([]byte{laneNotesVersion}, &n)}}
}

// takeLaneNotes removes each state's notes, and returns them.
func takeLaneNotes(states []State) ([]laneNotes, error) {
	notes := make([]laneNotes, len(states))
	for i := range states {
		state := &states[i]
		if state.Lane.Name == "" || len(state.Pending) == 0 {
			continue
		}
		data := state.Pending[0].Data
		if len(data) == 0 || data[0] != laneNotesVersion {
			return nil, fmt.Errorf("the notes on the output %s begin with %.1x, and this build reads version %d", state.Lane.Name, data, laneNotesVersion)
		}
		if err := encoding.Whole(laneNotesCodec().DecodeCopy(data[1:], &notes[i], nil)); err != nil {
			return nil, fmt.Errorf("the notes on the output %s: %w", state.Lane.Name, err)
		}
		state.Pending = nil
	}
	return notes, nil
}
