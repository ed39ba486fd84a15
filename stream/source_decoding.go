package stream

import (
	"context"
	"errors"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/source"
)

// Decoding returns a source that reads another and converts its records. Unlike a [TryMap], that
// leaves [Stream.EventTime] a watermark for each split. Each task calls open for a function of
// its own, which fills in a zero Out that must not refer to the In. An error or a panic makes
// a bad record.
func Decoding[In, Out any](src Source[In], open func() func(*In, *Out) error) Source[Out] {
	return decodingSource[In, Out]{src, open}
}

type decodingSource[In, Out any] struct {
	source Source[In]
	open   func() func(*In, *Out) error
}

func (s decodingSource[In, Out]) Open(ctx context.Context, instance Instance) (Reader[Out], error) {
	reader, err := s.source.Open(ctx, instance)
	if err != nil {
		return nil, err
	}
	return decodingReader[In, Out]{reader, s.open()}, nil
}

type decodingReader[In, Out any] struct {
	Reader[In]
	decode func(*In, *Out) error
}

func (r decodingReader[In, Out]) Acknowledge(positions map[string][]byte) {
	if reader, ok := r.Reader.(Acknowledger); ok {
		reader.Acknowledge(positions)
	}
}

func (r decodingReader[In, Out]) OpenSplit(name string, position []byte) (SplitReader[Out], error) {
	split, err := r.Reader.OpenSplit(name, position)
	if err != nil {
		return nil, err
	}
	return &decodingSplit[In, Out]{SplitReader: split, decode: r.decode}, nil
}

type decodingSplit[In, Out any] struct {
	SplitReader[In]
	decode func(*In, *Out) error
	read   source.Batch[In]
}

func (s *decodingSplit[In, Out]) Read(batch *Batch[Out]) error {
	in, out := &s.read, batch.raw
	clear(in.Records)
	*in = source.Batch[In]{Records: in.Records[:0], Limit: batch.Room(), Witnessed: out.Witnessed, Watermark: out.Watermark, Replaying: out.Replaying, Logged: out.Logged}
	if err := s.SplitReader.Read(&Batch[In]{in}); err != nil {
		return err
	}
	for i := range in.Records {
		record := batch.Add(in.Offset(i))
		if len(in.Bad) > 0 && in.Bad[0].Index == i {
			batch.Reject([]byte(in.Bad[0].Text), in.Bad[0].Cause)
			in.Bad = in.Bad[1:]
		} else if err := s.try(&in.Records[i], record); err != nil {
			bad, described := errors.AsType[operator.DescribedError](err)
			if !described {
				bad = operator.DescribedError{Record: operator.Describe(&in.Records[i]), Err: err}
			}
			batch.Reject([]byte(bad.Record), bad.Err)
		}
	}
	out.Witnessed, out.Watermark, out.Retry, out.Logged = in.Witnessed, in.Watermark, in.Retry, in.Logged
	out.Ended, out.Fetching, out.CaughtUp = in.Ended, in.Fetching, out.CaughtUp || in.CaughtUp
	return nil
}

func (s *decodingSplit[In, Out]) try(in *In, out *Out) (err error) {
	defer operator.Catch(&err)
	return s.decode(in, out)
}
