package connectortest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// An appender drives a stream.Appender as a task does.
type appender[T any] struct {
	opened[T]
	target stream.Appender[T]
}

func (s *sinkTrial[T]) openAppender(instance stream.Instance) appender[T] {
	o := s.open(instance)
	target, ok := appenderOf(o.raw)
	if !ok {
		s.Fatalf("the sink opens as an Appender and as a Writer in the same mode")
	}
	return appender[T]{o, target}
}

// newLane returns a name like the engine's.
func newLane() string { return fmt.Sprintf("%s/%s/%s-0/0", jobName, stepName, rand.Text()[:16]) }

func (a appender[T]) tryClaim(lane string) (mark stream.Mark, err error) {
	err = a.try("Claim", func() (err error) { mark, err = a.target.Claim(lane); return err })
	return mark, err
}

func (a appender[T]) claim(lane string, want stream.Mark) {
	if mark, err := a.tryClaim(lane); err != nil {
		a.Fatalf("Claim of %q failed: %v", lane, err)
	} else if mark != want {
		a.Fatalf("Claim of %q returns the mark %+v, not %+v", lane, mark, want)
	}
}

func (a appender[T]) encode(records span) (encoded [][]byte) {
	const prefix = "kept"
	a.must("Encode", func() error {
		return a.lend(records, func(record *T, at time.Time) error {
			data, err := a.target.Encode([]byte(prefix), record, at)
			data, kept := bytes.CutPrefix(data, []byte(prefix))
			encoded = append(encoded, data)
			if err == nil && !kept {
				return fmt.Errorf("it does not append record %d to dst", len(encoded))
			}
			return err
		})
	})
	return encoded
}

// tranche returns records that follow a mark. Its Sum needs all 64 bits.
func (a appender[T]) tranche(lane string, previous stream.Mark, records span) stream.Tranche {
	position := previous.Position + uint64(records.end-records.first)
	mark := stream.Mark{Incarnation: a.instance.Incarnation, Position: position, Sum: ^position}
	return stream.Tranche{Lane: lane, Previous: previous, Mark: mark, Records: a.encode(records)}
}

// tryAppend lends the records, and wipes them afterwards.
func (a appender[T]) tryAppend(tranche stream.Tranche) error {
	err := a.try("Append", func() error { return a.target.Append(tranche) })
	for _, record := range tranche.Records {
		clear(record)
	}
	return err
}

func (a appender[T]) commit(tranche stream.Tranche) stream.Mark {
	if err := a.tryAppend(tranche); err != nil {
		a.Fatalf("Append failed: %v", err)
	}
	return tranche.Mark
}

func (a appender[T]) append(lane string, previous stream.Mark, records span) stream.Mark {
	return a.commit(a.tranche(lane, previous, records))
}

// beginLane returns the first claimant of a new lane, which has written to it.
func (s *sinkTrial[T]) beginLane() (a appender[T], lane string, mark stream.Mark) {
	a, lane = s.openAppender(instance(0, 1, 1)), newLane()
	a.claim(lane, stream.Mark{})
	records := s.fresh(5)
	mark = a.append(lane, stream.Mark{}, records)
	s.expect("after Append", records)
	return a, lane, mark
}

// hiddenUntilAppended also has one task append what another encoded, as after a restore.
func (s *sinkTrial[T]) hiddenUntilAppended() {
	old, lane, records := s.openAppender(instance(1, 2, 1)), newLane(), s.fresh(2000)
	inherited := old.encode(records)
	old.close()
	a := s.openAppender(instance(0, 1, 2))
	a.claim(lane, stream.Mark{})
	a.encode(s.fresh(3))
	tranche := a.tranche(lane, stream.Mark{}, records)
	for i, data := range tranche.Records {
		if !bytes.Equal(data, inherited[i]) {
			s.Fatalf("Encode gives one record different bytes: %.200q and %.200q", inherited[i], data)
		}
	}
	s.expect("after Encode")
	mark := a.commit(tranche)
	s.expect("after Append", records)
	one := s.fresh(1)
	a.append(lane, mark, one)
	a.close()
	s.expect("after Append and Close", one)
}

func (s *sinkTrial[T]) marksKept() {
	killed, lane, mark := s.beginLane()
	second, third := s.fresh(1), s.fresh(5)
	mark = killed.append(lane, mark, second)
	idle := s.openAppender(instance(0, 1, 2))
	idle.claim(lane, mark)
	idle.close()
	const late = 1 << 62
	heir := s.openAppender(instance(0, 1, late))
	heir.claim(lane, mark)
	mark = heir.append(lane, mark, third)
	heir.close()
	s.openAppender(instance(1, 2, late+1)).claim(lane, mark)
	s.expect("after several tasks had the lane", second, third)
}

// lanesApart has names that are alike, and such as users may give a job or a step.
func (s *sinkTrial[T]) lanesApart() {
	base := newLane()
	lanes := []string{base, base + "0", "a/b/" + base, "a_b/" + base, `../it's "ünï"; 100%/` + base}
	tasks := []appender[T]{s.openAppender(instance(0, 2, 1)), s.openAppender(instance(1, 2, 1))}
	marks := make([]stream.Mark, len(lanes))
	var written []span
	for i, lane := range lanes {
		written = append(written, s.fresh(1+i))
		tasks[i%2].claim(lane, stream.Mark{})
		marks[i] = tasks[i%2].append(lane, marks[i], written[i])
	}
	// The claims of other tasks have not fenced these two.
	for i := len(lanes) - 2; i < len(lanes); i++ {
		written = append(written, s.fresh(2))
		marks[i] = tasks[i%2].append(lanes[i], marks[i], written[len(written)-1])
	}
	heir := s.openAppender(instance(0, 1, 2))
	for i, lane := range lanes {
		heir.claim(lane, marks[i])
	}
	heir.close()
	s.expect("after appends to several lanes", written...)
}

func (s *sinkTrial[T]) marksCompared() {
	a, lane, mark := s.beginLane()
	ahead := stream.Mark{Incarnation: mark.Incarnation, Position: mark.Position + 1, Sum: ^(mark.Position + 1)}
	for i, previous := range []stream.Mark{{}, ahead} {
		if a.tryAppend(a.tranche(lane, previous, s.fresh(3))) == nil {
			s.Fatalf("Append takes a tranche that follows %+v, although the lane is at %+v", previous, mark)
		}
		_ = a.abandon()
		a = s.openAppender(instance(0, 1, uint64(2+i)))
		a.claim(lane, mark)
		s.expect("after a refused Append")
	}
}

func (s *sinkTrial[T]) appenderWakes() {
	paused, lane, mark := s.beginLane()
	heir, second := s.openAppender(instance(0, 1, 2)), s.fresh(5)
	heir.claim(lane, mark)
	next := heir.append(lane, mark, second)
	if paused.tryAppend(paused.tranche(lane, mark, s.fresh(3))) == nil {
		s.Fatalf("a predecessor can append after its successor has")
	}
	_ = paused.abandon()
	s.expect("after a predecessor woke", second)

	// Now the predecessor is the quicker. A sink that only compares marks lets it win.
	paused, heir, mark = heir, s.openAppender(instance(0, 1, 3)), next
	heir.claim(lane, mark)
	s.race(lane, mark, paused, heir)
}

// lateClaim has a task that was paused before its Claim. It may fence its successor.
func (s *sinkTrial[T]) lateClaim() {
	_, lane, mark := s.beginLane()
	paused, heir := s.openAppender(instance(0, 1, 2)), s.openAppender(instance(0, 1, 3))
	heir.claim(lane, mark)
	found, err := paused.tryClaim(lane)
	if err != nil {
		s.race(lane, mark, heir)
		return
	}
	if found != mark {
		s.Fatalf("a late Claim returns the mark %+v, not %+v", found, mark)
	}
	s.race(lane, mark, heir, paused)
}

// race has rivals append from the same mark, and requires that just one succeeds.
func (s *sinkTrial[T]) race(lane string, from stream.Mark, rivals ...appender[T]) {
	var won []span
	var mark stream.Mark
	var refusal error
	for i, a := range rivals {
		records := s.fresh(3 + i)
		tranche := a.tranche(lane, from, records)
		if err := a.tryAppend(tranche); err == nil {
			won, mark = append(won, records), tranche.Mark
		} else {
			refusal, _ = err, a.abandon()
		}
	}
	switch {
	case len(won) == 0:
		s.Fatalf("no claimant of the lane can append: %v", refusal)
	case len(won) > 1:
		s.Fatalf("a predecessor and its successor can both append from the same mark")
	}
	s.openAppender(instance(0, 1, 4)).claim(lane, mark)
	s.expect("after two tasks raced for a lane", won...)
}

// repeatsDropped has a successor write the lane again, cut differently.
func (s *sinkTrial[T]) repeatsDropped() {
	paused, lane, mark := s.beginLane()
	heir, second, beside := s.openAppender(instance(0, 1, 2)), s.fresh(5), s.fresh(5)
	heir.claim(lane, stream.Mark{})
	heir.append(lane, heir.append(lane, stream.Mark{}, span{0, 2}), span{2, second.end})
	s.expect("after a successor repeated records", second)
	_ = paused.tryAppend(paused.tranche(lane, mark, second))
	lane = newLane()
	heir.claim(lane, stream.Mark{})
	heir.append(lane, stream.Mark{}, beside)
	s.expect("after a predecessor woke, and another lane began", beside)
}
