//go:build integration

package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

func TestAShortComparisonWithFlinkFillsTheReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.json")
	for _, experiments := range []string{"throughput", "json,plain,overhead,scaling"} {
		// Maven may have all of Flink to fetch, so only the test's own deadline applies.
		p := childtest.StartProgram(t, "compare", "--report", path, "--experiments", experiments, "--queries=q5", "--runs=1", "--duration=200ms")
		require.Zero(t, p.Wait().ExitCode())
	}

	report := readComparison(t, path)
	q5 := report.Details.Throughput["q5"]
	assert.Positive(t, q5.Checked)
	assert.Positive(t, q5.Flink.Rows.Median)
	assert.Equal(t, q5.Reprise.Rows.Median, q5.Flink.Rows.Median)
	assert.InEpsilon(t, q5.Reprise.PerCPUSecond.Median/q5.Flink.PerCPUSecond.Median, report.Throughput, 1e-9)
	for _, key := range []string{"throughput_vs_flink", "engine_vs_flink", "overhead_logs", "overhead_depth1"} {
		assert.Contains(t, report.Targets[key].Note, "1 of 24", key)
		assert.False(t, report.Targets[key].Met, "one run of one query cannot meet %s", key)
	}
	assert.Contains(t, report.Targets["json_vs_flink"].Note, "1 of 3")
	assert.Contains(t, report.Targets["plain_of_tuned"].Note, "1 of 6")
	assert.NotContains(t, report.Targets, "overhead_full", "two workers")
	assert.Len(t, report.Details.Scaling["q5"].Grown, 3)
	assert.FileExists(t, filepath.Join(filepath.Dir(path), "report-throughput.svg"))
}
