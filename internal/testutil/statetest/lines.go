package statetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// HeldLines is a sink whose output lies in the checkpoint until it is committed. So
// a job's first checkpoint brings all earlier output along.
type HeldLines struct {
	mu        sync.Mutex
	Committed []string
}

// Open implements stream.Sink.
func (h *HeldLines) Open(context.Context, stream.Instance) (stream.Writer[string], error) {
	return &heldWriter{sink: h}, nil
}

type heldWriter struct {
	sink *HeldLines
	held []byte
}

func (w *heldWriter) Write(line *string, _ time.Time) error {
	w.held = fmt.Appendln(w.held, *line)
	return nil
}

func (w *heldWriter) Prepare(uint64) (stream.Prepared, error) {
	held := w.held
	w.held = nil
	return stream.Prepared{Data: held}, nil
}

func (w *heldWriter) Commit(pending stream.Pending) error {
	w.sink.mu.Lock()
	defer w.sink.mu.Unlock()
	w.sink.Committed = slices.AppendSeq(w.sink.Committed, strings.Lines(string(pending.Data)))
	return nil
}

func (*heldWriter) Discard() error { return nil }
func (*heldWriter) Close() error   { return nil }

// Labelled turns records of any type into lines.
func Labelled[T any](label string, records stream.Stream[T]) stream.Stream[string] {
	return stream.Map(records, func(record T) string { return fmt.Sprint(label, " ", record) })
}
