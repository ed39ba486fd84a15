package chaos

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

const (
	feedSplits = 4
	feedPoll   = 5 * time.Millisecond
)

// A Feed is a source of the numbers from 0 on, as far as they have been released. Its
// value is a folder, through which one process paces all others.
type Feed string

func (f Feed) path() string { return filepath.Join(string(f), "released") }

// Release lets the numbers below limit be read. If final, there will be no others.
func (f Feed) Release(limit int64, final bool) error {
	if err := os.WriteFile(f.path()+".new", fmt.Appendln(nil, limit, final), 0o600); err != nil {
		return err
	}
	return os.Rename(f.path()+".new", f.path())
}

// Open implements stream.Source.
func (f Feed) Open(context.Context, stream.Instance) (stream.Reader[int64], error) { return f, nil }

// Splits implements stream.Reader.
func (Feed) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for slot := range feedSplits {
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(slot), Slot: slot})
	}
	return listing, nil
}

// OpenSplit implements stream.Reader.
func (f Feed) OpenSplit(name string, position []byte) (stream.SplitReader[int64], error) {
	next, err := strconv.ParseInt(name, 10, 64)
	if len(position) > 0 {
		next, _ = binary.Varint(position)
	}
	return &feedSplit{Feed: f, next: next}, err
}

// Close implements stream.Reader.
func (Feed) Close() error { return nil }

type feedSplit struct {
	Feed
	next int64
}

func (s *feedSplit) Read(batch *stream.Batch[int64]) error {
	text, err := os.ReadFile(s.path())
	if err != nil {
		return err
	}
	var limit int64
	var final bool
	if _, err := fmt.Sscan(string(text), &limit, &final); err != nil {
		return err
	}
	for ; s.next < limit && batch.Room() > 0; s.next += feedSplits {
		*batch.Add(s.next) = s.next
	}
	batch.RetryAfter(feedPoll)
	if final && s.next >= limit {
		batch.End()
	}
	return nil
}

func (s *feedSplit) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }
func (*feedSplit) Place(offset int64) string    { return fmt.Sprint("number ", offset) }
