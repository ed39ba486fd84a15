package compare

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSidesTakeTurnsAtGoingFirst(t *testing.T) {
	turn := 0
	side := func() (int, error) {
		turn++
		return turn, nil
	}
	turns, err := Alternate(3, side, side)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 4, 5}, {2, 3, 6}}, turns)
}

func TestASampleHasMedianAndSpread(t *testing.T) {
	assert.Equal(t, Sample{4, 2, 8, 1.5, []float64{8, 2, 4}}, Summarize([]float64{8, 2, 4}))
	assert.Equal(t, 3.0, Summarize([]float64{8, 2, 4, 1}).Median)
	assert.InDelta(t, 4, GeometricMean([]float64{2, 8}), 1e-9)
}

func newReport(t *testing.T) *Report {
	report, err := OpenReport(filepath.Join(t.TempDir(), "report.json"))
	require.NoError(t, err)
	return report
}

func TestAReportKeepsWhatIsNotMeasuredAgain(t *testing.T) {
	first := newReport(t)
	require.NoError(t, Put(first, "speed", "q1", 1))
	require.NoError(t, Put(first, "speed", "q2", 2))
	require.NoError(t, first.Judge("ratio", Verdict{Value: 3}))
	second, err := OpenReport(first.path)
	require.NoError(t, err)
	require.NoError(t, Put(second, "speed", "q2", 20))

	items, err := Items[int](second, "speed")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"q1": 1, "q2": 20}, items)
	text, err := os.ReadFile(first.path)
	require.NoError(t, err)
	var file struct{ Ratio float64 }
	require.NoError(t, json.Unmarshal(text, &file))
	assert.Equal(t, 3.0, file.Ratio)
}

func TestAFileThatIsNoReportIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes")
	for _, content := range []string{"my notes", `{"name": "other"}`, "[1]", `{"targets": {`} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := OpenReport(path)
		assert.ErrorContains(t, err, path+" is not a report", content)
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(kept))
	}
	for _, content := range []string{"", "\r\n", "\uFEFF{\"targets\": {},\r\n\"details\": {}}"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := OpenReport(path)
		assert.NoError(t, err, content)
	}
}

func someFigures(runs int, checkpoints int64) Figures {
	return figuresOf(slices.Repeat([]Run{{Events: 1e6, CPU: 1e9, Wall: 1e9, Checkpoints: checkpoints}}, runs))
}

func TestThroughputMeetsItsTargetOnlyIfEveryQueryDoes(t *testing.T) {
	fair := someFigures(5, 2)
	good := race{Ours: fair, Flink: fair, CPURatio: 4, WallRatio: 4}
	report := newReport(t)
	judge := func(query string, r race) Verdict {
		require.NoError(t, Put(report, "throughput", query, r))
		require.NoError(t, judgeThroughput(report))
		return report.targets["throughput_vs_flink"]
	}
	for _, query := range allQueries()[:23] {
		assert.False(t, judge(query, good).Met, "up to %s", query)
	}
	assert.True(t, judge("q23", good).Met)
	for want, bad := range map[string]race{
		"Under 1.5: q7":            {Ours: fair, Flink: fair, CPURatio: 1.4, WallRatio: 4},
		"Fewer than five runs: q7": {Ours: someFigures(4, 2), Flink: fair, CPURatio: 4, WallRatio: 4},
		"in a typical run: q7":     {Ours: fair, Flink: someFigures(5, 0), CPURatio: 4, WallRatio: 4},
	} {
		verdict := judge("q7", bad)
		assert.False(t, verdict.Met, want)
		assert.Contains(t, verdict.Note, want)
	}

	plot, err := os.ReadFile(report.Beside("throughput.svg"))
	require.NoError(t, err)
	var svg struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(plot, &svg))
	assert.Subset(t, svg.Texts, allQueries())
}

func TestOverheadIsJudgedByItsMeanAndByItsWorstQuery(t *testing.T) {
	fair := someFigures(5, 2)
	report := newReport(t)
	put := func(query string, lost float64) {
		o := overhead{Rollback: fair, ByDepth: map[string]Figures{}, Lost: map[string]float64{}}
		for _, depth := range depths {
			o.ByDepth[depth.setting], o.Lost[depth.setting] = fair, lost
		}
		require.NoError(t, Put(report, "overhead", query, o))
	}
	for _, query := range allQueries() {
		put(query, 0.04)
	}
	require.NoError(t, judgeOverhead(report))
	assert.False(t, report.targets["overhead_depth1"].Met)
	assert.True(t, report.targets["overhead_full"].Met)
	put("q9", 0.11)
	require.NoError(t, judgeOverhead(report))
	assert.False(t, report.targets["overhead_full"].Met)
	assert.Equal(t, "Over 0.10: q9.", report.targets["overhead_full"].Note)
}

func TestATaskThatOpensAgainSpoilsARun(t *testing.T) {
	var p progress
	for _, line := range []string{"source 1", "sink 2", "sink 2", "checkpoint", "done 5", "done 6"} {
		require.True(t, p.note(line), line)
	}
	assert.Equal(t, int64(11), p.rows)
	assert.False(t, p.note("source 1"))
	assert.False(t, p.note("sink 2"))
}
