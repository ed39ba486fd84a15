package compare

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/stream"
)

// A gate holds a job's events back until all its tasks have started.
type gate struct {
	opened context.Context
	open   context.CancelFunc
}

func newGate() *gate {
	opened, open := context.WithCancel(context.Background())
	return &gate{opened, open}
}

func (g *gate) isOpen() bool { return g.opened.Err() != nil }

type gatedSource struct {
	stream.Source[nexmark.Event]
	gate *gate
}

func (s gatedSource) Open(ctx context.Context, instance stream.Instance) (stream.Reader[nexmark.Event], error) {
	reader, err := s.Source.Open(ctx, instance)
	context.AfterFunc(s.gate.opened, instance.Wake)
	fmt.Println("source", instance.Parallelism)
	return gatedReader{reader, s.gate}, err
}

type gatedReader struct {
	stream.Reader[nexmark.Event]
	gate *gate
}

func (r gatedReader) OpenSplit(name string, position []byte) (stream.SplitReader[nexmark.Event], error) {
	split, err := r.Reader.OpenSplit(name, position)
	return gatedSplit{split, r.gate}, err
}

type gatedSplit struct {
	stream.SplitReader[nexmark.Event]
	gate *gate
}

func (s gatedSplit) Read(batch *stream.Batch[nexmark.Event]) error {
	if !s.gate.isOpen() {
		return nil
	}
	return s.SplitReader.Read(batch)
}
