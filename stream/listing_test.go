package stream_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/stream"
)

// A changingTopic gives each task one listing that a test has written.
type changingTopic struct {
	*topic
	next  stream.Listing
	known func() []stream.Progress
}

func (s *changingTopic) Open(_ context.Context, instance stream.Instance) (stream.Reader[note], error) {
	s.known = instance.Known
	return s, nil
}

func (s *changingTopic) Splits() (stream.Listing, error) {
	listing := s.next
	s.next = stream.Listing{}
	return listing, nil
}

func TestAListingResumesAndForgetsSplits(t *testing.T) {
	r := newTrial(t)
	source := &changingTopic{topic: &topic{partitions: map[int][]string{0: {"a0"}, 1: {"b0", "b1"}}}}
	source.next.Splits = []stream.Split{{Name: "a"}, {Name: "b"}}
	texts(stream.From(r.job, "in", source)).To("out", r.out)
	r.Start(r.job)
	r.Checkpoint()

	source.next = stream.Listing{Forget: []string{"a"}, Resume: []stream.Split{{Name: "b", Start: []byte{1}}}}
	r.Advance(time.Second)
	r.Crash()
	r.Checkpoint()
	assert.Equal(t, []string{"a0", "b0", "b1", "b1"}, slices.Sorted(slices.Values(r.out.Committed())))
	assert.Equal(t, []stream.Progress{{Name: "b", Position: []byte{2}}}, source.known())
}
