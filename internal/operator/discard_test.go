package operator

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/task"
)

type replayingEnv struct {
	task.Env
	replayed, counted int64
}

func (e *replayingEnv) Count(_ string, delta int64) { e.counted += delta }
func (e *replayingEnv) Live() bool                  { return e.counted > e.replayed }

func TestOnlyTheFirstDiscardsAreLoggedAndNotAgainInAReplay(t *testing.T) {
	for _, replayed := range []int64{0, 4} {
		var log strings.Builder
		env := &replayingEnv{replayed: replayed}
		c := &Context{chain: &chain{logger: slog.New(slog.NewTextHandler(&log, nil))}, spec: &Step{Label: "counts"}}
		c.Env = env
		discard := Discarding[string](c, Reason{Counter: "late-records", Text: "it is late"})
		for range 3 * maxLoggedDiscards {
			discard(0, new("a card number"))
		}
		assert.EqualValues(t, 3*maxLoggedDiscards, env.counted)
		assert.EqualValues(t, maxLoggedDiscards-replayed, strings.Count(log.String(), `step=counts cause="it is late" event-time=1970`))
		assert.NotContains(t, log.String(), "card")
	}
}

func TestOverruledRecordsAreLoggedEvenInAJobWithDeadLetters(t *testing.T) {
	var log strings.Builder
	env, letters := &replayingEnv{}, 0
	c := &Context{spec: &Step{Label: "rows"}, chain: &chain{
		logger: slog.New(slog.NewTextHandler(&log, nil)), deadLetter: func(int64, *DeadLetter) { letters++ },
	}}
	c.Env = env
	outdated := NewDiscarder(c, Reason{Counter: "outdated-records", Text: "it is older"})
	for range 3 * maxLoggedDiscards {
		outdated.Note(0)
	}
	assert.EqualValues(t, 3*maxLoggedDiscards, env.counted)
	assert.Equal(t, maxLoggedDiscards, strings.Count(log.String(), `step=rows cause="it is older"`))
	assert.Zero(t, letters)
}
