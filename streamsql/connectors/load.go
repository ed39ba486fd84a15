package connectors

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/session"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A decoder appends the physical columns of a record to dst. Of a delete only the key counts.
type decoder[T any] func(dst []byte, record *T) (_ []byte, deletes bool, err error)

// loaded is a change that can tell EventTime that it has no time.
type loaded row.Change

func (l loaded) Tombstone() (bare loaded, isDelete bool) { return l, !l.HasNew }

// reading returns the Read of a table. Rows are decoded and dated within the source, so that each
// of its splits has a watermark of its own. describe gives the text of a bad record.
func reading[T any](t *session.Table, source func() stream.Source[T], open func() decoder[T], describe func(*T) string) func() steps.Rows {
	return dating(t, func() stream.Source[loaded] {
		return stream.Decoding(source(), func() func(*T, *loaded) error {
			load := loader(t, open())
			return func(record *T, into *loaded) error {
				if err := load(record, into); err != nil {
					return operator.DescribedError{Record: describe(record), Err: err}
				}
				return nil
			}
		})
	})
}

// generating is reading for records that stand for a row, and always decode.
func generating[T any](t *session.Table, source func() stream.Source[T], open func() decoder[T]) func() steps.Rows {
	return reading(t, source, open, func(record *T) string {
		values, _, _ := open()(nil, record)
		return describeRow(t, places(len(t.Physical)), string(values))
	})
}

// describeRow takes the values of the physical columns at some places. It leaves out those that
// the job does not need, which a source may have given as NULL.
func describeRow(t *session.Table, places []int, values string) string {
	var shown []int
	needed, kept := t.Needed(), ""
	for i, value := range row.Split(nil, values) {
		if needed[places[i]] {
			shown, kept = append(shown, places[i]), kept+value
		}
	}
	return feed.Describe(pick(t.Load.Inputs, shown), kept)
}

// dating is reading for a source that loads its rows itself.
func dating(t *session.Table, source func() stream.Source[loaded]) func() steps.Rows {
	var options []stream.TimeOption
	if t.RowTime >= 0 {
		if idle := duration(t, "scan.watermark.idle-timeout"); idle > 0 {
			options = append(options, stream.IdleAfter(idle))
		}
	}
	return func() steps.Rows {
		changes := stream.From(t.Job, t.Name, source())
		if t.RowTime >= 0 {
			changes = changes.EventTime(func(l loaded) time.Time {
				if !l.HasNew {
					return time.Time{}
				}
				return row.Time(row.Int(row.At(l.New, int64(t.RowTime))))
			}, t.Delay, options...)
		}
		return steps.Rows(stream.Map(changes, func(l loaded) row.Change { return row.Change(l) }))
	}
}

func loader[T any](t *session.Table, decode decoder[T]) func(*T, *loaded) error {
	var arena row.Arena
	var physical []byte
	machine, lane := t.Load.Open(nil), make([]string, 1)
	return func(record *T, into *loaded) (err error) {
		var deletes bool
		if physical, deletes, err = decode(physical[:0], record); err != nil {
			return err
		}
		if deletes {
			*into = loaded{Old: arena.Join(row.Borrow(physical), row.Null[:len(t.Fields)-len(t.Physical)]), HasOld: true}
			return nil
		}
		lane[0] = arena.Keep(physical)
		for _, place := range t.NotNull {
			if row.At(lane[0], int64(place)) == row.Null {
				return fmt.Errorf("%s must not be NULL", t.Physical[place].Name)
			}
		}
		machine.Run(lane)
		if err := machine.Err(0); err != nil {
			return err
		}
		*into = loaded(row.Insert(machine.Output(0)))
		if t.RowTime >= 0 {
			return checkEventTime(&t.Fields[t.RowTime], row.At(into.New, int64(t.RowTime)))
		}
		return nil
	}
}

// checkEventTime refuses what EventTime would, while the record is still at hand as its source has it.
func checkEventTime(field *types.Field, value string) error {
	if value == row.Null {
		return fmt.Errorf("its event time %s is NULL", field.Name)
	}
	if !operator.InTimeRange(operator.Nanos(row.Time(row.Int(value)))) {
		return fmt.Errorf("its event time %s is %s, outside the years 1678 to 2261", field.Name, row.Format(nil, field.Type, value))
	}
	return nil
}

// duration takes an option such as '10 s' or '1min', or returns 0.
func duration(t *session.Table, key string) time.Duration {
	if t.Option(key) == nil {
		return 0
	}
	text := t.Text(key, "")
	name := strings.TrimLeft(text, "0123456789")
	unit := map[string]time.Duration{"": time.Millisecond, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour}[strings.TrimSpace(name)]
	n, err := strconv.ParseInt(text[:len(text)-len(name)], 10, 21)
	if err != nil || n == 0 || unit == 0 {
		t.Refuse(key, "a number from 1 to a million, and ms, s, min or h")
	}
	return time.Duration(n) * unit
}
