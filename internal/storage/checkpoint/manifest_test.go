package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/task"
)

func TestCachedManifestsHoldAHistoryOnce(t *testing.T) {
	at := func(epoch task.Epoch) *manifest {
		growing, idle := history{}, history{Parts: []partRef{{Epoch: 1, Bytes: 1}, {Epoch: epoch}}}
		for e := range epoch {
			growing.Parts = append(growing.Parts, partRef{Epoch: e + 1, Bytes: 1})
		}
		return &manifest{Epoch: epoch, Tasks: []history{growing, idle}}
	}
	const newest = 10
	var r Repository
	for epoch := task.Epoch(2); epoch <= newest; epoch++ {
		r.remember(at(epoch))
	}
	for age := range task.Epoch(cachedManifests) {
		m := r.recall(newest - age)
		assert.Equal(t, at(newest-age), m)
		assert.Same(t, &r.recall(newest).Tasks[0].Parts[0], &m.Tasks[0].Parts[0])
	}
}
