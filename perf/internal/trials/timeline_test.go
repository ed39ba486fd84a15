package trials

import (
	"bytes"
	"encoding/xml"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

// stalled has a row due every millisecond for 4 s, on two tasks in turn. From 1 s to 2 s
// the given tasks give nothing, and from 2 s on rows take the given time, not 1 ms.
func stalled(after time.Duration, tasks ...int) timeline {
	origin, w := time.Unix(0, 0), workload{Rate: 1000}
	var arrivals []arrival
	for position := range int64(4000) {
		due, task := w.due(position), int(position%2)
		at := due + ms
		if due >= 2*time.Second {
			at = due + after
		}
		for _, victim := range tasks {
			if task == victim && due >= time.Second {
				at = max(at, 2*time.Second)
			}
		}
		arrivals = append(arrivals, arrival{task: task, cause: position, at: origin.Add(at)})
	}
	return w.timeline(arrivals, origin)
}

func TestTheSilenceOfOneTaskCountsThoughAnotherGoesOn(t *testing.T) {
	run := stalled(ms, 1)
	assert.InDelta(t, 1000, millis(run.silence(time.Second, math.MaxInt64)), 2)
	assert.InDelta(t, 2, millis(run.silence(0, time.Second)), 0.01)
}

func TestLatencyIsBackOnlyWithinATenth(t *testing.T) {
	at, recoveredAt := stalled(1090*time.Microsecond, 0, 1).recoveredAt(0, time.Second, time.Second)
	assert.True(t, recoveredAt)
	assert.Equal(t, 2*time.Second, at)

	at, recoveredAt = stalled(1110*time.Microsecond, 0, 1).recoveredAt(0, time.Second, time.Second)
	assert.False(t, recoveredAt)
	assert.Equal(t, 4*time.Second, at)
}

func TestPercentilesCountEveryRowThatAStallHeldUp(t *testing.T) {
	figures := latenciesOf([]timeline{stalled(ms, 0, 1)})
	assert.InDelta(t, 1, figures.P50.Median, 0.01)
	assert.InDelta(t, 960, figures.P99.Median, 2)
	assert.InDelta(t, 1000, figures.P9999, 2)
	assert.Equal(t, 4000, figures.Rows)
}

func TestAPlotIsWellFormedWhateverItsTitle(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.svg")
	require.NoError(t, plotOutages(t.Context(), path, "a <b> & c", panel{"<ours>", outage{timeline: stalled(ms, 0), firstKill: time.Second}}, panel{title: "no rows"}))
	svg, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(svg), "silent for 1001 ms")
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		if _, err := decoder.Token(); err != nil {
			require.ErrorIs(t, err, io.EOF)
			return
		}
	}
}
