package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
)

func TestDataThatWouldReadAsZeroIsRefusedWhereverAStepHoldsIt(t *testing.T) {
	const before, after = "{Card string, Total int64}", "{Card string, Sum int64}"
	graph := func(own, value encoding.Schema, more ...plan.Table) *layout {
		return new(layoutOf(&plan.Graph{Vertices: []plan.Vertex{{Name: "step", Parallelism: 1, Steps: []plan.Step{{
			Name: "step", Own: "{Calls []{Record " + own + "}}", Tables: append(more, plan.Table{Name: "step/rows", Value: "{Acc " + value + "}"}),
		}}}}}))
	}
	for reason, test := range map[string]struct {
		graph *layout
		drop  string
	}{
		"its own state: field Calls[].Record.Total is gone": {graph(after, before), "step:Calls[].Record.Total"},
		`state "step/rows": field Acc.Total is gone`:        {graph(before, after), "step:Acc.Total"},
		`state "step/rows" was a value and is now a list`:   {graph(before, before, plan.Table{Name: "step/rows/spans"}), "step"},
	} {
		var refusal *IncompatibleError
		require.ErrorAs(t, checkCompatible(graph(before, before), test.graph, []string{"step:Card", "step:Total", "other:Acc.Total"}), &refusal)
		assert.Contains(t, refusal.Reason, reason)
		assert.Equal(t, test.drop, refusal.Drop)
		assert.NoError(t, checkCompatible(graph(before, before), test.graph, []string{test.drop}))
	}
}
