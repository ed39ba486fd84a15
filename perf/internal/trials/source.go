package trials

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// shortestWait keeps a source from waking for every event. The peers' sources have the same.
const shortestWait = 500 * time.Microsecond

// A scheduled source has no end, and gives each position when it is due. Its splits
// take the positions in turn. Negative ones, from -Keys on, are due at once.
type scheduled[T any] struct {
	order
	// newMaker returns what makes one split's records. When fresh is set, it may
	// reuse the memory of those before.
	newMaker func() func(position int64, fresh bool) T
}

func (s scheduled[T]) Open(context.Context, stream.Instance) (stream.Reader[T], error) { return s, nil }

func (s scheduled[T]) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for i := range s.Parallelism {
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(i), Slot: i})
	}
	return listing, nil
}

func (s scheduled[T]) OpenSplit(name string, position []byte) (stream.SplitReader[T], error) {
	index, err := strconv.ParseInt(name, 10, 64)
	split := &scheduledSplit[T]{order: s.order, record: s.newMaker(), next: index - s.Keys}
	if len(position) > 0 {
		split.next, _ = binary.Varint(position)
	}
	return split, err
}

func (scheduled[T]) Close() error { return nil }

type scheduledSplit[T any] struct {
	order
	record func(position int64, fresh bool) T
	next   int64
	origin time.Time
}

func (s *scheduledSplit[T]) Read(batch *stream.Batch[T]) (err error) {
	last, wait := int64(-1), 5*time.Millisecond
	if s.origin.IsZero() {
		if s.origin, err = readOrigin(s.Origin); err != nil {
			return err
		}
	}
	if !s.origin.IsZero() {
		elapsed := time.Since(s.origin)
		wait = s.due(s.next) - elapsed
		if elapsed >= 0 {
			last = s.positionAt(elapsed)
		}
	}
	for ; batch.Room() > 0 && (s.next <= last || batch.Replay()); s.next += int64(s.Parallelism) {
		record := s.record(s.next, batch.Len() == 0)
		*batch.Add(s.next + s.Keys) = record
	}
	batch.RetryAfter(max(wait, shortestWait))
	return nil
}

func (s *scheduledSplit[T]) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }

func (s *scheduledSplit[T]) Place(offset int64) string { return fmt.Sprint("position ", offset-s.Keys) }

func (*scheduledSplit[T]) Close() error { return nil }

// readOrigin returns the zero time while the run has not begun.
func readOrigin(path string) (time.Time, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	nanos, err := strconv.ParseInt(string(text), 10, 64)
	return time.Unix(0, nanos), err
}

func writeOrigin(path string, origin time.Time) error {
	if err := os.WriteFile(path+".new", strconv.AppendInt(nil, origin.UnixNano(), 10), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
