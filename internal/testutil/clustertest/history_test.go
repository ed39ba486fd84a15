package clustertest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// checkHistory takes every record that was ever stored, in order. Each term must have one
// coordinator, whose writes end where the next term begins, and which goes on from all
// that its predecessors committed.
func checkHistory(views []*protocol.View) error {
	for i := 1; i < len(views); i++ {
		before, v, problem := views[i-1], views[i], ""
		switch {
		case v.Coordinator.Term < before.Coordinator.Term:
			problem = "comes from a coordinator that was replaced"
		case v.Coordinator.Term == before.Coordinator.Term && v.Coordinator != before.Coordinator:
			problem = "comes from a second coordinator in one term"
		case v.Run != before.Run || v.Version < before.Version || v.Number < before.Number || v.Decided < before.Decided || v.Completed < before.Completed:
			problem = "forgets what was stored"
		case v.Completed != before.Completed && v.Completed <= before.Decided:
			problem = "commits a checkpoint that was aborted"
		default:
			continue
		}
		return fmt.Errorf("record %d %s:\n%+v\n%+v", i+1, problem, before, v)
	}
	return nil
}

func TestTheCheckNoticesTwoCoordinatorsInAHistory(t *testing.T) {
	seat := func(term uint64, id protocol.ID) protocol.Leader { return protocol.Leader{Term: term, ID: id} }
	first := &protocol.View{Coordinator: seat(1, 7), Completed: 3, Decided: 3}
	second := &protocol.View{Coordinator: seat(2, 8), Completed: 3, Decided: 4}
	then := func(v protocol.View) error { return checkHistory([]*protocol.View{first, second, &v}) }
	assert.NoError(t, then(protocol.View{Coordinator: seat(2, 8), Completed: 5, Decided: 5}))
	assert.ErrorContains(t, then(protocol.View{Coordinator: seat(1, 7), Completed: 4, Decided: 4}), "was replaced")
	assert.ErrorContains(t, then(protocol.View{Coordinator: seat(2, 7), Completed: 5, Decided: 5}), "second coordinator")
	assert.ErrorContains(t, then(protocol.View{Coordinator: seat(3, 7), Completed: 2, Decided: 5}), "forgets")
	assert.ErrorContains(t, then(protocol.View{Coordinator: seat(3, 7), Completed: 4, Decided: 4}), "was aborted")
}
