package stream_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/stream"
)

// A tail is a source of the numbers up to tailEnd, in a split that every new reader
// would start later, and in another that only later readers list.
type tail struct {
	mu           sync.Mutex
	opens        int
	acknowledged map[string]string
}

const tailEnd = 20

func (s *tail) Open(context.Context, stream.Instance) (stream.Reader[string], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opens++
	return tailReader{s, s.opens}, nil
}

type tailReader struct {
	*tail
	number int
}

func (r tailReader) Splits() (stream.Listing, error) {
	start := []byte(strconv.Itoa(5 * r.number))
	splits := []stream.Split{{Name: "old", Start: start}, {Name: "new", Start: start}}
	return stream.Listing{Splits: splits[:min(r.number, 2)], Final: r.number > 1}, nil
}

func (r tailReader) OpenSplit(name string, position []byte) (stream.SplitReader[string], error) {
	next, _ := strconv.Atoi(string(position))
	return &tailSplit{name, next, r.number == 1}, nil
}

func (r tailReader) Acknowledge(positions map[string][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, position := range positions {
		r.acknowledged[name] = string(position)
	}
}

func (tailReader) Close() error { return nil }

type tailSplit struct {
	name   string
	next   int
	doomed bool
}

func (s *tailSplit) Read(batch *stream.Batch[string]) error {
	if s.doomed && s.next == 8 {
		return errors.New("the connection broke")
	}
	*batch.Add(int64(s.next)) = s.name + strconv.Itoa(s.next)
	s.next++
	if s.next == tailEnd {
		batch.End()
	}
	return nil
}

func (s *tailSplit) Position(dst []byte) []byte { return strconv.AppendInt(dst, int64(s.next), 10) }
func (s *tailSplit) Place(int64) string         { return s.name }
func (s *tailSplit) Close() error               { return nil }

func TestOnlyTheFirstListingSetsStartsAndTheEndsAreAcknowledged(t *testing.T) {
	source := &tail{acknowledged: make(map[string]string)}
	var mu sync.Mutex
	seen := make(map[string]bool)
	job := stream.NewJob("test")
	// The key puts the sink into a task of its own, which keeps the source's log.
	unique := stream.Deduplicate(stream.KeyBy(stream.From(job, "in", source), func(s string) string { return s }), "unique")
	stream.Map(unique, func(s string) string {
		mu.Lock()
		defer mu.Unlock()
		seen[s] = true
		return s
	}).To("out", worldSink{newWorld(0)})
	require.NoError(t, startEngine(t, job, engineConfig(1, time.Hour)).Wait())

	want := make(map[string]bool)
	for n := range tailEnd {
		want["new"+strconv.Itoa(n)] = true
		if n >= 5 {
			want["old"+strconv.Itoa(n)] = true
		}
	}
	assert.Equal(t, want, seen)
	assert.Equal(t, map[string]string{"old": "20", "new": "20"}, source.acknowledged)
}
