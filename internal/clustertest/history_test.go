package clustertest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/control"
)

// checkHistory takes every record that was ever stored, in order. Each term must have one
// coordinator, whose writes end where the next term begins, and which goes on from all
// that its predecessors committed.
func checkHistory(views []*control.View) error {
	for i := 1; i < len(views); i++ {
		before, v, problem := views[i-1], views[i], ""
		switch {
		case v.Coordinator.Term < before.Coordinator.Term:
			problem = "comes from a coordinator that was replaced"
		case v.Coordinator.Term == before.Coordinator.Term && v.Coordinator != before.Coordinator:
			problem = "comes from a second coordinator in one term"
		case v.Run != before.Run || v.Version < before.Version || v.Number < before.Number || v.Settled < before.Settled || v.Completed < before.Completed:
			problem = "forgets what was stored"
		case v.Completed != before.Completed && v.Completed <= before.Settled:
			problem = "commits a checkpoint that was aborted"
		default:
			continue
		}
		return fmt.Errorf("record %d %s:\n%+v\n%+v", i+1, problem, before, v)
	}
	return nil
}

func TestTheCheckNoticesTwoCoordinatorsInAHistory(t *testing.T) {
	seat := func(term uint64, id control.ID) control.Seat { return control.Seat{Term: term, ID: id} }
	first := &control.View{Coordinator: seat(1, 7), Completed: 3, Settled: 3}
	second := &control.View{Coordinator: seat(2, 8), Completed: 3, Settled: 4}
	then := func(v control.View) error { return checkHistory([]*control.View{first, second, &v}) }
	assert.NoError(t, then(control.View{Coordinator: seat(2, 8), Completed: 5, Settled: 5}))
	assert.ErrorContains(t, then(control.View{Coordinator: seat(1, 7), Completed: 4, Settled: 4}), "was replaced")
	assert.ErrorContains(t, then(control.View{Coordinator: seat(2, 7), Completed: 5, Settled: 5}), "second coordinator")
	assert.ErrorContains(t, then(control.View{Coordinator: seat(3, 7), Completed: 2, Settled: 5}), "forgets")
	assert.ErrorContains(t, then(control.View{Coordinator: seat(3, 7), Completed: 4, Settled: 4}), "was aborted")
}
