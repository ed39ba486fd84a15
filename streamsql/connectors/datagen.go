package connectors

import (
	"math"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/session"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
	"github.com/reprise-stream/reprise/streamsql/internal/syntax"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A generator appends one column of the n-th row.
type generator func(dst []byte, n int64, random *rand.Rand) []byte

// datagen draws each row from its number, so a replay and a later run make the same rows.
func datagen(t *session.Table) session.Connection {
	counter := steps.Counter{Total: t.Number("number-of-rows", math.MaxInt64, 0, math.MaxInt64), PerSecond: t.Number("rows-per-second", 10_000, 1, 1e9)}
	var columns []generator
	for _, field := range t.Physical {
		columns = append(columns, generatorOf(t, field, &counter))
	}
	seed := xxh3.HashString(t.Name)
	return session.Connection{
		Endless: counter.Total == math.MaxInt64,
		Read: generating(t, func() stream.Source[int64] { return counter }, func() decoder[int64] {
			source := new(rand.PCG)
			random := rand.New(source)
			return func(dst []byte, n *int64) (_ []byte, deletes bool, err error) {
				source.Seed(uint64(*n), seed)
				for _, generate := range columns {
					dst = generate(dst, *n, random)
				}
				return dst, false, nil
			}
		}),
	}
}

// generatorOf also ends the counter with a sequence.
func generatorOf(t *session.Table, field types.Field, counter *steps.Counter) generator {
	option := "fields." + field.Name + "."
	least, most := field.Type.Range()
	switch kind := field.Type.Kind; {
	case field.Type.IsInteger() && t.Choice(option+"kind", "random", "sequence") == "sequence":
		t.Need(option + "start")
		t.Need(option + "end")
		start := t.Number(option+"start", 0, least, most)
		if steps := uint64(t.Number(option+"end", 0, start, most) - start); steps < uint64(counter.Total) {
			counter.Total = int64(steps) + 1
		}
		return func(dst []byte, n int64, _ *rand.Rand) []byte { return row.AppendInt(dst, start+n) }
	case t.Choice(option+"kind", "random") == "random" && field.Type.IsInteger():
		least = t.Number(option+"min", least, least, most)
		count := uint64(t.Number(option+"max", most, least, most)-least) + 1
		return func(dst []byte, _ int64, random *rand.Rand) []byte {
			if count == 0 {
				return row.AppendInt(dst, int64(random.Uint64()))
			}
			return row.AppendInt(dst, least+int64(random.Uint64N(count)))
		}
	case kind == types.Double:
		least = t.Number(option+"min", 0, least, most)
		width := float64(t.Number(option+"max", most, least, most)) - float64(least)
		return func(dst []byte, _ int64, random *rand.Rand) []byte {
			return row.AppendFloat(dst, float64(least)+float64(random.Float64()*width))
		}
	case kind == types.Boolean:
		return func(dst []byte, _ int64, random *rand.Rand) []byte { return row.AppendBool(dst, random.IntN(2) == 1) }
	case kind == types.String:
		const maxLength = 1024
		length := t.Number(option+"length", 100, 0, maxLength)
		return func(dst []byte, _ int64, random *rand.Rand) []byte {
			var text [maxLength]byte
			for i := range length {
				text[i] = "0123456789abcdef"[random.IntN(16)]
			}
			return row.AppendText(dst, row.Borrow(text[:length]))
		}
	}
	syntax.Fail(t.Pos, "column %s: datagen does not support %s; compute it from an integer, or use PROCTIME()", field.Name, field.Type)
	return nil
}
