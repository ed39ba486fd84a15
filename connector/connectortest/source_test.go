package connectortest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A shelf is a source of three splits, the last of them empty. Every other read has to
// wait, the records borrow a buffer, and one record of each split is bad.
type shelf struct {
	flaw      flaw
	unbounded bool
	start     []byte
	closed    atomic.Bool
	over      <-chan struct{}
}

const shelfRecords, badRecord = 30, 11

func shelved() (want [][]byte) {
	for _, name := range []string{"a", "b"} {
		for n := range shelfRecords {
			if n != badRecord {
				want = append(want, fmt.Append(nil, name, n))
			}
		}
	}
	return want
}

type shelfReader struct {
	*shelf
	instance stream.Instance
	listed   bool
}

func (s *shelf) Open(_ context.Context, instance stream.Instance) (stream.Reader[[]byte], error) {
	s.closed.Store(false)
	return &shelfReader{shelf: s, instance: instance}, nil
}

func (r *shelfReader) Splits() (stream.Listing, error) {
	splits := []stream.Split{{Name: "a", Start: r.start}, {Name: "b", Slot: 1, Start: r.start}, {Name: "empty", Slot: -4}}
	if r.flaw == "slots depend on the task" {
		splits[0].Slot = r.instance.Subtask
	}
	if !r.listed {
		r.listed = true
		return stream.Listing{Splits: splits[:1], Retry: time.Millisecond}, nil
	}
	if r.flaw == "lists only its own splits" && !r.instance.Owns(1) {
		splits = splits[:1]
	}
	return stream.Listing{Splits: splits, Final: !r.unbounded && r.flaw != "listing is never final", Retry: time.Millisecond}, nil
}

func (r *shelfReader) OpenSplit(name string, position []byte) (_ stream.SplitReader[[]byte], err error) {
	if r.flaw == "needs a listing first" && !r.listed {
		return nil, errors.New("unknown split")
	}
	s := &shelfSplit{shelfReader: r, name: name, end: shelfRecords}
	if name == "empty" {
		s.end = 0
	}
	if len(position) > 0 && r.flaw != "ignores the position" {
		s.first, err = strconv.Atoi(string(position))
	}
	s.next = s.first
	return s, err
}

func (r *shelfReader) Close() error {
	r.closed.Store(true)
	if r.flaw == "Close hangs" {
		<-r.over
	}
	if r.flaw == "Close fails" {
		return errors.New("already closed")
	}
	return nil
}

type shelfSplit struct {
	*shelfReader
	name             string
	first, next, end int
	fetched          bool
	buffer           []byte
}

func (s *shelfSplit) Read(batch *stream.Batch[[]byte]) error {
	if s.flaw == "readers share a connection" && s.closed.Load() {
		return errors.New("the connection is closed")
	}
	s.fetched = !s.fetched
	if !s.fetched && !batch.Replay() {
		if s.flaw != "never wakes" {
			s.instance.Wake()
		}
		return nil
	}
	if batch.Len() == 0 || s.flaw == "reuses its buffer too soon" {
		s.buffer = s.buffer[:0]
	}
	if s.flaw == "witnesses batches" {
		batch.Witness([]byte(s.name))
	}
	for ; s.next < s.end && (batch.Room() > 0 || s.flaw == "overfills"); s.next++ {
		start, offset := len(s.buffer), 2*s.next
		s.buffer = fmt.Append(s.buffer, s.name, s.next)
		switch s.flaw {
		case "offsets count from the position":
			offset -= 2 * s.first
		case "replays differently":
			if batch.Replay() {
				offset++
			}
		case "offsets repeat":
			offset = s.next / 2
		}
		*batch.Add(int64(offset)) = s.buffer[start:]
		batch.Witness(s.buffer[start:])
		if s.next == badRecord {
			batch.Reject(s.buffer[start:], errors.New("bad"))
		}
	}
	if s.flaw == "drops what it read ahead" && batch.Len() > 1 {
		s.next++
	}
	if s.next >= s.end && !s.unbounded && s.flaw != "never ends" || s.flaw == "ends early" && s.next == s.end-1 {
		batch.End()
	}
	return nil
}

func (s *shelfSplit) Position(dst []byte) []byte {
	next := s.next
	switch {
	case s.flaw == "position lags":
		next = max(next-1, 0)
	case s.flaw == "position is relative":
		next -= s.first
	case s.flaw == "position overwrites dst":
		dst = dst[:0]
	case s.flaw == "position is empty at the end" && next == s.end:
		return dst
	}
	return strconv.AppendInt(dst, int64(next), 10)
}

func (s *shelfSplit) Place(offset int64) string {
	if s.flaw == "panics" {
		panic("no place")
	}
	return fmt.Sprint(s.name, ":", offset)
}

func (s *shelfSplit) Close() error { return nil }

func TestSoundSourcesPass(t *testing.T) {
	t.Run("bounded", func(t *testing.T) { Source(t, &shelf{}, shelved()) })
	// Only the first listing, which has one split, can skip records.
	t.Run("with a start", func(t *testing.T) { Source(t, &shelf{start: []byte("4")}, shelved()[4:]) })
	t.Run("unbounded", func(t *testing.T) { Source(t, &shelf{unbounded: true}, shelved(), Unbounded()) })
}

func TestBrokenSourcesAreCaught(t *testing.T) {
	t.Parallel()
	const (
		splits    = "splits and slots are stable"
		batches   = "batch sizes do not matter"
		positions = "reading resumes at any position"
		closing   = "closing disturbs no other reader"
	)
	checks := func(t *testing.T, f flaw, o options) []check {
		return sourceChecks(&shelf{flaw: f, over: t.Context().Done()}, shelved(), o)
	}
	// These show only when patience runs out.
	testCatches(t, apply([]Option{Patience(2 * time.Second)}), []catch{
		{"listing is never final", splits, "does not end"},
		{"never ends", batches, "does not end"},
		{"never wakes", batches, "neither Wake nor RetryAfter"},
		{"Close hangs", closing, "Reader.Close did not return"},
	}, checks)
	testCatches(t, apply(nil), []catch{
		{"slots depend on the task", splits, "tasks disagree"},
		{"lists only its own splits", splits, "tasks disagree"},
		{"ends early", batches, "has ended, but records are missing: 2"},
		{"overfills", batches, "room for 1"},
		{"offsets repeat", batches, "to two records"},
		{"panics", batches, "no place"},
		{"drops what it read ahead", batches, "in batches of 2: record 2 is"},
		{"reuses its buffer too soon", batches, "in batches of 2: record"},
		{"witnesses batches", batches, "Witness was shown other bytes"},
		{"needs a listing first", positions, "unknown split"},
		{"ignores the position", positions, "resumed after"},
		{"position lags", positions, "resumed after"},
		{"position is relative", positions, "resumed after"},
		{"position is empty at the end", positions, "more than the 30 records"},
		{"position overwrites dst", positions, "does not append"},
		{"offsets count from the position", positions, "has the offset 0"},
		{"Close fails", closing, "already closed"},
		{"readers share a connection", closing, "the connection is closed"},
		{"replays differently", "a job survives restarts", "has changed"},
	}, checks)
}
