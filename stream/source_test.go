package stream_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A topic is a source for the test driver, to which partitions can be added.
type topic struct {
	partitions map[int][]string
	// read, if set, replaces the reading of records.
	read func(*stream.Batch[note])
	// trickle has a replay get one record at a time, with empty reads in between.
	trickle bool
}

func (s *topic) Open(context.Context, stream.Instance) (stream.Reader[note], error) { return s, nil }

func (s *topic) Splits() (listing stream.Listing, _ error) {
	for _, number := range slices.Sorted(maps.Keys(s.partitions)) {
		listing.Splits = append(listing.Splits, stream.Split{Name: string(rune('a' + number)), Slot: number})
	}
	listing.Retry = time.Minute
	return listing, nil
}

func (s *topic) OpenSplit(name string, position []byte) (stream.SplitReader[note], error) {
	next, _ := binary.Uvarint(position)
	return &partition{topic: s, number: int(name[0] - 'a'), next: int(next)}, nil
}

func (*topic) Close() error { return nil }

type partition struct {
	*topic
	number, next, reads int
}

func (p *partition) Read(batch *stream.Batch[note]) error {
	if p.read != nil {
		p.read(batch)
		return nil
	}
	room := batch.Room()
	p.reads++
	if p.trickle && batch.Replay() {
		room = p.reads % 2
	}
	for texts := p.partitions[p.number]; p.next < len(texts) && room > 0; p.next, room = p.next+1, room-1 {
		text := texts[p.next]
		batch.Add(int64(p.next)).Text = text
		batch.Witness([]byte(text))
		if text[0] == '{' {
			batch.Reject([]byte(text), errors.New("cut short"))
		}
	}
	return nil
}

func (p *partition) Position(dst []byte) []byte { return binary.AppendUvarint(dst, uint64(p.next)) }

func (p *partition) Place(offset int64) string { return fmt.Sprintf("%d@%d", p.number, offset) }

func (r *trial) startFrom(source *topic, build func(notes) lines) {
	r.t.Helper()
	build(stream.From(r.job, "in", source)).To("out", r.out)
	r.Start(r.job)
	r.moved()
}

func TestASplitThatIsFoundLaterIsReadFromItsBeginning(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		source := &topic{partitions: map[int][]string{0: {"a"}}}
		r.startFrom(source, texts)
		r.expect("a")
		source.partitions[1] = numbered(5)
		r.wait(time.Minute)
		r.wait(time.Minute)
		r.expect(numbered(5)...)
	})
}

func TestARecordThatCannotBeDecodedIsNamedWithItsPlace(t *testing.T) {
	source := &topic{partitions: map[int][]string{0: {"a", `{"b`, "c"}}}
	whateverHappens(t, func(r *trial) {
		r.keepDeadLetters()
		r.startFrom(source, texts)
		r.expect("a", "c")
		require.Equal(r.t, []stream.DeadLetter{{Step: "in", Cause: "cut short", Record: `{"b`, Place: "0@1"}}, r.letters.Records())
	})
	r := newTrial(t, reprisetest.MayFail())
	r.startFrom(source, texts)
	assert.EqualError(t, r.Err(), `step "in" at 0@1 on record {"b: cut short`)
}

func TestAReplayWaitsForRecordsThatTrickleIn(t *testing.T) {
	r := newTrial(t)
	r.startFrom(&topic{partitions: map[int][]string{0: numbered(20)}, trickle: true}, chainedDraws)
	r.Crash()
	r.Checkpoint()
	assert.Len(t, r.out.Committed(), 20)
}

func TestAReplayNoticesThatASplitHasChanged(t *testing.T) {
	r, source := newTrial(t, reprisetest.MayFail()), &topic{partitions: map[int][]string{0: {"a", "b"}}}
	r.startFrom(source, texts)
	source.partitions[0][1] = "c"
	r.Crash()
	assert.ErrorContains(t, r.Err(), `step "in": split "a" has changed: the 2 records from 0@0 are not those`)
}

func TestASplitThatIsBehindIsNotIdle(t *testing.T) {
	for _, behind := range []bool{false, true} {
		r := newTrial(t)
		silent := &topic{partitions: map[int][]string{0: nil}, read: func(batch *stream.Batch[note]) {
			batch.RetryAfter(time.Second)
			if behind {
				batch.Behind()
			}
		}}
		r.startFrom(silent, func(s notes) lines {
			busy := stream.From(r.job, "busy", r.in).EventTime(noteTime, 0)
			return alarms(stream.Union(busy, s.EventTime(noteTime, 0, stream.IdleAfter(5*time.Second))))
		})
		r.send(notesAt(1, 2)...)
		r.wait(time.Minute)
		assert.Equal(t, behind, len(r.out.Records()) == 0)
	}
}

func TestAddManyGivesZeroRecordsWithConsecutiveOffsets(t *testing.T) {
	r, next := newTrial(t), int64(0)
	r.keepDeadLetters()
	r.startFrom(&topic{partitions: map[int][]string{0: nil}, read: func(batch *stream.Batch[note]) {
		if next < 6 {
			batch.Add(next).Text += "one"
			many := batch.AddMany(next+1, 2)
			many[0].Text += "many"
			batch.Reject(nil, errBad)
			next += 3
		}
	}}, texts)
	r.expect("one", "many", "one", "many")
	assert.Equal(t, []stream.DeadLetter{{Step: "in", Cause: errBad.Error(), Place: "0@2"}, {Step: "in", Cause: errBad.Error(), Place: "0@5"}}, r.letters.Records())
}

func TestAReadersMistakesEndTheJob(t *testing.T) {
	cases := map[string]func(*stream.Batch[note]){
		"gave 257 records to a batch with room for 256": func(batch *stream.Batch[note]) {
			for offset := range batch.Room() + 1 {
				batch.Add(int64(offset))
			}
		},
		"gave 300 records to a batch with room for 256": func(batch *stream.Batch[note]) { batch.AddMany(0, 300) },
		"rejected a record before it had added one":     func(batch *stream.Batch[note]) { batch.Reject(nil, errBad); batch.Add(0) },
		"the source could not decode it":                func(batch *stream.Batch[note]) { batch.Add(0); batch.Reject(nil, nil) },
	}
	for want, read := range cases {
		r := newTrial(t, reprisetest.MayFail())
		r.startFrom(&topic{partitions: map[int][]string{0: nil}, read: read}, texts)
		assert.ErrorContains(t, r.Err(), want)
	}
}
