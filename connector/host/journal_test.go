package host_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// A stubbornStore refuses once to remove a segment of a journal.
type stubbornStore struct {
	checkpoint.Objects
	refused atomic.Pointer[string]
}

func (s *stubbornStore) Delete(name string) error {
	if strings.Contains(name, ".segment-") && s.refused.CompareAndSwap(nil, &name) {
		return errors.New("not now")
	}
	return s.Objects.Delete(name)
}

func TestASegmentThatCouldNotBeRemovedGoesWithTheNext(t *testing.T) {
	cfg := config(t.TempDir())
	store := &stubbornStore{Objects: checkpoint.Folder(disk.OS, cfg.StateDir)}
	cfg.CheckpointInterval = 10 * time.Millisecond
	cfg.Checkpoints = checkpoint.NewDriver("stubborn", func(context.Context) (checkpoint.Objects, func(), error) { return store, func() {}, nil })
	job, in := lottery(func(delivery) error { return nil })
	start(t, job, cfg)

	isGone := func() bool {
		name := store.refused.Load()
		if name == nil {
			return false
		}
		left, err := store.List(*name)
		require.NoError(t, err)
		return len(left) == 0
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !isGone() {
		require.NoError(t, in.Push(ctx, 1), "the segment is still there")
	}
}
