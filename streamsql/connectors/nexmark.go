package connectors

import (
	"math"

	"github.com/reprise-stream/reprise/internal/nexgen"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/goval"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/session"
	"github.com/reprise-stream/reprise/streamsql/internal/syntax"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// nexmark gives the benchmark's events, as fast as the job takes them. The rate is that of event time.
func nexmark(t *session.Table) session.Connection {
	const mostEvents, mostSeconds = 1_000_000_000_000, 100 * 365 * 24 * 3600
	sequence := nexgen.DefaultSequence(t.Number("events.num", 0, 0, mostEvents))
	sequence.Rate = t.Number("first-event.rate", sequence.Rate, 1, math.MaxInt32)
	t.Number("next-event.rate", sequence.Rate, sequence.Rate, sequence.Rate)
	for _, fixed := range [][2]string{
		{"person.proportion", "1"}, {"auction.proportion", "3"}, {"bid.proportion", "46"},
		{"rate.limited", "false"}, {"max-emit-speed", "true"}, {"keep-alive", "false"}, {"stop-at", "-1"},
	} {
		t.Choice(fixed[0], fixed[1])
	}
	endless := sequence.Events == 0
	if endless {
		sequence.Events = min(mostEvents, sequence.Rate*mostSeconds)
	}
	generator, err := nexgen.NewGenerator(sequence)
	if err != nil {
		syntax.Fail(t.Pos, "%v", err)
	}
	columns := make([]eventColumn, len(t.Physical))
	for i, field := range t.Physical {
		columns[i] = eventColumnOf(t, field)
	}
	return session.Connection{
		Endless: endless,
		Read: generating(t, func() stream.Source[nexgen.Event] { return generator.Source(nil) }, func() decoder[nexgen.Event] {
			return func(dst []byte, e *nexgen.Event) (_ []byte, deletes bool, err error) {
				for _, column := range columns {
					dst = column(dst, e)
				}
				return dst, false, nil
			}
		}),
	}
}

type eventColumn func(dst []byte, e *nexgen.Event) []byte

func eventColumnOf(t *session.Table, field types.Field) eventColumn {
	switch name := field.Name; {
	case name == "event_type" && field.Type.IsInteger():
		return func(dst []byte, e *nexgen.Event) []byte {
			switch {
			case e.Person != nil:
				return row.AppendInt(dst, 0)
			case e.Auction != nil:
				return row.AppendInt(dst, 1)
			}
			return row.AppendInt(dst, 2)
		}
	case field.Type.Kind != types.Row:
	case name == "person":
		return eventRow(t, field, func(e *nexgen.Event) *nexgen.Person { return e.Person })
	case name == "auction":
		return eventRow(t, field, func(e *nexgen.Event) *nexgen.Auction { return e.Auction })
	case name == "bid":
		return eventRow(t, field, func(e *nexgen.Event) *nexgen.Bid { return e.Bid })
	}
	syntax.Fail(t.Pos, "column %s: nexmark has the integer event_type, and the ROWs person, auction and bid", field.Name)
	return nil
}

// eventRow finds the fields of a ROW by their names. A time can be a TIMESTAMP, or a BIGINT of milliseconds.
func eventRow[T any](t *session.Table, column types.Field, pick func(*nexgen.Event) *T) eventColumn {
	codec, _ := goval.For[T]() // It has only numbers and texts.
	var parts []goval.Field
	for _, wanted := range column.Type.Fields {
		place, found := types.FindField(codec.Type.Fields, wanted.Name)
		part := codec.Fields[place]
		if isTime := part.Name == "dateTime" || part.Name == "expires"; isTime && wanted.Type.Kind == types.Timestamp && wanted.Type.Precision >= 3 {
			part.Codec = goval.Milliseconds(wanted.Type)
		}
		if !found || !part.Type.Equal(wanted.Type) {
			syntax.Fail(t.Pos, "column %s: nexmark has no field %s %s, but those of %s, with times as TIMESTAMP(3) too", column.Name, wanted.Name, wanted.Type, codec.Type)
		}
		parts = append(parts, part)
	}
	return func(dst []byte, e *nexgen.Event) []byte {
		event := pick(e)
		if event == nil {
			return append(dst, row.Null...)
		}
		dst, _ = goval.AppendFields(append(dst, row.Open), parts, event)
		return append(dst, row.Close)
	}
}
