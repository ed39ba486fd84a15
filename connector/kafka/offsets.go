package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/reprise-stream/reprise/internal/backoff"
)

// An offsetLister is a method of kadm.Client.
type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

func offsetOf(ctx context.Context, id partitionID, list offsetLister) (int64, error) {
	listed, err := list(ctx, id.topic)
	if err != nil {
		return 0, err
	}
	return lookUp(listed, id)
}

func lookUp(listed kadm.ListedOffsets, id partitionID) (int64, error) {
	found, ok := listed.Lookup(id.topic, id.number)
	if !ok {
		found.Err = kerr.UnknownTopicOrPartition
	} else if found.Err == nil && found.Offset < 0 {
		found.Err = kerr.OffsetNotAvailable
	}
	if found.Err != nil {
		return 0, fmt.Errorf("%v: %w", id, found.Err)
	}
	return found.Offset, nil
}

// firstPositions returns where a job that starts now would begin and end each partition.
func (c *config) firstPositions(ctx context.Context, admin *kadm.Client, topics map[string]topicInfo) (map[partitionID]position, error) {
	positions, names := make(map[partitionID]position), slices.Collect(maps.Keys(topics))
	if len(names) == 0 {
		return positions, nil
	}
	startOf, err := c.startOffsets(ctx, admin, names)
	if err != nil {
		return nil, err
	}
	var ends kadm.ListedOffsets
	if c.bounded {
		if ends, err = admin.ListCommittedOffsets(ctx, names...); err != nil {
			return nil, err
		}
	}
	for name, topic := range topics {
		for number := range topic.leaders {
			id, at := partitionID{name, int32(number)}, position{end: noEnd, topicID: topic.id}
			if at.next, err = startOf(id); err == nil && c.bounded {
				at.end, err = lookUp(ends, id)
			}
			if err != nil {
				return nil, err
			}
			positions[id] = at
		}
	}
	for number := range c.start.offsets {
		if _, ok := positions[partitionID{c.topic, number}]; !ok {
			return nil, permanentf("kafka.StartAtOffsets names partition %d, which topic %s does not have", number, c.topic)
		}
	}
	return positions, nil
}

func (c *config) startOffsets(ctx context.Context, admin *kadm.Client, topics []string) (func(partitionID) (int64, error), error) {
	var listed kadm.ListedOffsets
	var err error
	switch c.start.option {
	case startAtEnd:
		listed, err = admin.ListCommittedOffsets(ctx, topics...)
	case startAtTime:
		listed, err = admin.ListOffsetsAfterMilli(ctx, max(0, c.start.time.Add(time.Millisecond-1).UnixMilli()), topics...)
	case startAtGroup:
		committed, err := admin.FetchOffsets(ctx, c.group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			err = nil
		}
		return func(id partitionID) (int64, error) {
			if found, ok := committed.Lookup(id.topic, id.number); ok {
				return max(found.At, oldest), found.Err
			}
			return oldest, nil
		}, err
	default:
		return func(id partitionID) (int64, error) {
			if offset, ok := c.start.offsets[id.number]; ok {
				return offset, nil
			}
			return oldest, nil
		}, nil
	}
	return func(id partitionID) (int64, error) { return lookUp(listed, id) }, err
}

// lastCommitLimit is how long a source that is closing tries to commit its offsets.
const lastCommitLimit = 2 * time.Second

// A committer stores offsets in a consumer group. Nothing depends on them, so a failure
// is only logged, and the next checkpoint tries again.
type committer struct {
	// latest holds the offsets that wait, if any.
	latest chan kadm.Offsets
	cancel context.CancelFunc
	done   chan struct{}
}

func startCommitter(admin *kadm.Client, group string, log *slog.Logger) *committer {
	ctx, cancel := context.WithCancel(context.Background())
	c := &committer{latest: make(chan kadm.Offsets, 1), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		failing := false
		for offsets := range c.latest {
			err := admin.CommitAllOffsets(ctx, group, offsets)
			// A cluster's first group takes a moment to get a coordinator.
			for tries := 0; kerr.IsRetriable(err) && len(c.latest) == 0 && backoff.Sleep(ctx, retryDelay(tries)); tries++ {
				err = admin.CommitAllOffsets(ctx, group, offsets)
			}
			if err != nil && !failing {
				log.Warn("the group's offsets are not committed, so its lag will look too large", "group", group, "error", err)
			}
			failing = err != nil
		}
	}()
	return c
}

// offer replaces the offsets that wait. One goroutine calls it and close.
func (c *committer) offer(offsets kadm.Offsets) {
	select {
	case <-c.latest:
	default:
	}
	c.latest <- offsets
}

func (c *committer) close() {
	close(c.latest)
	impatience := time.AfterFunc(lastCommitLimit, c.cancel)
	<-c.done
	impatience.Stop()
	c.cancel()
}
