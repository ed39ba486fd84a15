package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASlowerMachineDoesNotCountAgainstASmallHeap(t *testing.T) {
	at := func(rates ...float64) Figures { return Figures{PerCPUSecond: Summarize(rates)} }
	query := fitting{roomy: at(100), ours: at(50)}
	assert.InDelta(t, 0.8, query.keptShare(footprint{Flink: at(60, 70, 80), Ours: at(50)}), 1e-9)
	assert.InDelta(t, 1, query.keptShare(footprint{Flink: at(80), Ours: at(40)}), 1e-9)
	assert.InDelta(t, 0.8, query.keptShare(footprint{Flink: at(80), Ours: at(60)}), 1e-9, "a quicker one asks no more")
}
