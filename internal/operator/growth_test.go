package operator_test

import (
	"encoding/binary"
	"testing"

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
	const checkpoints = 400
	for name, policy := range map[string]func(stream.Windowed[int, bid]) stream.Windowed[int, bid]{
		"combined": stream.Windowed[int, bid].EmitFinal,
		"records":  stream.Windowed[int, bid].EmitRevisions,
	} {
		var encodes, held int
		vertices, _ := compile(t, func(s bids) bids {
			all := policy(stream.KeyBy(s, func(bid) int { return 0 }).Running())
			sizes := stream.Aggregate(all, "all", agg.Aggregator[bid, []counted, int]{
				Add:    func(acc []counted, b bid) []counted { return append(acc, counted{b.Second, &encodes}) },
				Merge:  func(acc, other []counted) []counted { return appendCounted(acc, other, &encodes) },
				Result: func(acc []counted) int { return len(acc) },
				Exact:  true,
			})
			return stream.Map(sizes, func(r stream.Result[int, int]) bid { held = r.Value; return bid{} })
		})
		h := open(t, vertices[0])
		h.step(0) // The first lists the splits.
		for epoch := range task.Epoch(checkpoints) {
			h.step(0)
			h.Flush(true)
			h.Snapshot(epoch + 1)
		}
		const records = checkpoints * 256
		assert.Less(t, encodes, 20*records, "%s: writing it whole would take %d", name, checkpoints/2*records)

		restored, err := vertices[0].Open(plan.Context{Env: hostEnv{h}, Parallelism: 1, Store: h.store})
		require.NoError(t, err)
		require.NoError(t, h.Close())
		h.Chain, h.inlets = restored, restored.Inlets()
		h.step(0)
		h.step(0)
		h.End()
		require.NoError(t, h.err)
		assert.Equal(t, records+256, held, name)
	}
}

func appendCounted(acc, other []counted, encodes *int) []counted {
	for _, c := range other {
		acc = append(acc, counted{c.n, encodes})
	}
	return acc
}
