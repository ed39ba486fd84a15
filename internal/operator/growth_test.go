package operator_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/task"
)

// A counted number notes each time that it is encoded.
type counted struct {
	n       int64
	encodes *int
}

func (c counted) AppendReprise(dst []byte) ([]byte, error) {
	if c.encodes != nil {
		*c.encodes++
	}
	return binary.AppendVarint(dst, c.n), nil
}

func (c *counted) UnmarshalReprise(src []byte) error {
	c.n, _ = binary.Varint(src)
	return nil
}

func TestAGrowingAccumulatorIsCheckpointedInPart(t *testing.T) {
	const checkpoints, day = 400, 24 * time.Hour
	// A record comes each second. The first few are set days apart, so that a key has many slices.
	spread := func(s bids) bids {
		return s.EventTime(func(b bid) time.Time { return bidTime(b).Add(time.Duration(min(b.Second, 5)) * 2 * day) }, time.Second)
	}
	type windows = stream.Windowed[int, bid]
	byNothing := func(s bids) stream.Keyed[int, bid] { return stream.KeyBy(s, func(bid) int { return 0 }) }
	for kind, window := range map[string]func(bids) windows{
		"running": func(s bids) windows { return byNothing(s).Running() },
		"session": func(s bids) windows { return byNothing(s).Window(stream.Session(time.Minute)) },
		"panes":   func(s bids) windows { return byNothing(s).Window(stream.Hopping(20*day, 2*day)) },
		"slices":  func(s bids) windows { return byNothing(spread(s)).Window(stream.Hopping(20*day, 2*day)) },
	} {
		for name, policy := range map[string]func(windows) windows{
			"combined": windows.EmitFinal,
			"records": func(w windows) windows {
				if kind == "panes" || kind == "slices" { // Each of their revisions merges all.
					return w.EmitFinal().Late(new(bids))
				}
				return w.EmitRevisions()
			},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				encodes, held := grow(t, checkpoints, func(s bids) windows { return policy(window(s)) })
				const records = checkpoints * 256
				assert.Less(t, encodes, 40*records, "writing it whole would take %d", checkpoints/2*records)
				assert.Equal(t, records+256, held)
			})
		}
	}
}

// grow takes a checkpoint after each read, restores the last, and reads once more. It returns how many numbers
// were encoded until the restore, and the most that a window has held.
func grow(t *testing.T, checkpoints task.Epoch, window func(bids) stream.Windowed[int, bid]) (encodes, held int) {
	var encoded int
	vertices, _ := compile(t, func(s bids) bids {
		sizes := stream.Aggregate(window(s), "all", agg.Aggregator[bid, []counted, int]{
			Add:    func(acc []counted, b bid) []counted { return append(acc, counted{b.Second, &encoded}) },
			Merge:  func(acc, other []counted) []counted { return appendCounted(acc, other, &encoded) },
			Result: func(acc []counted) int { return len(acc) },
			Exact:  true,
		})
		return stream.Map(sizes, func(r stream.Result[int, int]) bid { held = max(held, r.Value); return bid{} })
	})
	h := open(t, vertices[0])
	h.step(0) // The first lists the splits.
	var snapshot map[string][]byte
	for epoch := range checkpoints {
		h.step(0)
		h.Flush(true)
		snapshot = h.Snapshot(epoch + 1).Steps
	}
	encodes = encoded

	restored, err := vertices[0].Open(plan.Context{Env: hostEnv{h}, Parallelism: 1, Store: h.store, Restored: restoredFrom(snapshot, false)})
	require.NoError(t, err)
	require.NoError(t, h.Close())
	h.Chain, h.inlets = restored, restored.Inlets()
	h.step(0)
	h.End()
	require.NoError(t, h.err)
	return encodes, held
}

func appendCounted(acc, other []counted, encodes *int) []counted {
	for _, c := range other {
		acc = append(acc, counted{c.n, encodes})
	}
	return acc
}
