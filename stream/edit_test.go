package stream_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

type diary struct {
	Entries int
	Texts   []string
}

// diaries edits its state in place, and emits records that share the state's slice.
func diaries(s notes) lines {
	state := stream.NewValueState[diary]("diary")
	edited := stream.Process(byNoteKey(s), "diaries", func(c *stream.Context[string, diary], n note) error {
		d := state.Edit(c)
		d.Entries++
		d.Texts = append(d.Texts, n.Text)
		d.Texts[0] = strings.Repeat("+", d.Entries)
		c.Emit(*d)
		switch n.Text {
		case "fail":
			return errors.New("told to")
		case "clear":
			state.Clear(c)
		}
		return nil
	}, state)
	return stream.Map(edited, func(d diary) string { return fmt.Sprint(d) })
}

func TestAnEditLastsLikeASet(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(diaries)
		r.sendTexts("a", "b", "clear", "c")
		r.send(note{Key: "other", Text: "d"})
		r.sendTexts("e")
		r.expect("{1 [+]}", "{2 [++ b]}", "{3 [+++ b clear]}", "{1 [+]}", "{1 [+]}", "{2 [++ e]}")
	})
}

func TestALaterEditDoesNotChangeARecordThatWasEmitted(t *testing.T) {
	got, err := reprisetest.Run([]note{{Text: "a"}, {Text: "b"}, {Text: "c"}, {Text: "d"}}, diaries)
	require.NoError(t, err)
	assert.Equal(t, []string{"{1 [+]}", "{2 [++ b]}", "{3 [+++ b c]}", "{4 [++++ b c d]}"}, got)
}

func TestAnEditOfACallbackThatFailsIsUndone(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.keepDeadLetters()
		r.start(diaries)
		r.sendTexts("fail", "a", "b", "fail", "c")
		r.expect("{1 [+]}", "{2 [++ b]}", "{3 [+++ b c]}")
	})
}

func TestAnEditedValueIsTheSameWhetherOrNotItHasBeenStored(t *testing.T) {
	type visit struct {
		At      time.Time
		Scratch int `reprise:"-"`
	}
	whateverHappens(t, func(r *trial) {
		state := stream.NewValueState[visit]("visit")
		r.start(func(s notes) lines {
			return stream.Process(byNoteKey(s), "visits", func(c *noteContext, _ note) error {
				v := state.Edit(c)
				zone, _ := v.At.Zone()
				former := v.Scratch
				*v = visit{time.Unix(0, 0).In(time.FixedZone("CET", 3600)), 7}
				return emitf(c, "%q %d", zone, former)
			}, state)
		})
		r.sendTexts("", "")
		r.expect(`"UTC" 0`, `"" 0`)
	})
}

func TestEventTimeNanosDatesAsEventTimeDoes(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			return alarms(s.EventTimeNanos(func(n *note) int64 { return n.Second * int64(time.Second) }, 10*time.Second))
		})
		r.send(notesAt(30, 25, 37)...)
		r.expect("k@25")
		r.finish()
		r.expect("k@30", "k@37")
	})
}

// listing appends an item for each note, and emits all for the text "all".
func listing[V any](item func(n int) V, options ...stream.StateOption) func(notes) lines {
	return func(s notes) lines {
		list := stream.NewListState[V]("list", options...)
		return stream.Process(byNoteKey(s), "step", func(c *noteContext, n note) error {
			if n.Text == "all" {
				return emitf(c, "%v", slices.Collect(list.All(c)))
			}
			list.Append(c, item(list.Len(c)))
			return emitf(c, "appended")
		}, list)
	}
}

func TestEveryItemOfAChunkSurvivesANewTypeAndATimeToLive(t *testing.T) {
	type (
		first struct{ N int8 }
		grown struct{ Added, N int }
	)
	for _, options := range [][]stream.StateOption{nil, {stream.TTL(time.Hour)}} {
		w := newWorld(1)
		w.addTexts("", "", "")
		cfg := stopAfter(t, w.job(listing(func(n int) first { return first{int8(n)} })), 1, func() bool { return len(w.writes()) == 3 })
		w.addTexts("", "all")
		w.end()
		job := w.job(listing(func(n int) grown { return grown{9, n} }, options...))
		require.NoError(t, startEngine(t, job, cfg).Wait())
		assert.Equal(t, "[{0 0} {0 1} {0 2} {9 3}]", w.committed()[4])
	}
}
