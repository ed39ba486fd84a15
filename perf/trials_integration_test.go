//go:build integration

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

// Each run checks every side's rows, so this holds the peers' jobs to the right answers too.
func TestShortExperimentsByTheClockFillTheReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.json")
	for _, flags := range []string{"--experiments=failover --queries=q8", "--experiments=latency --queries=q5"} {
		args := strings.Fields("compare --runs=1 --duration=200ms --set=failure.timeout=1m " + flags)
		require.Zero(t, childtest.StartProgram(t, append(args, "--report", path)...).Wait().ExitCode())
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var written struct {
		Targets map[string]struct{ Value float64 }
	}
	require.NoError(t, json.Unmarshal(text, &written))
	for _, key := range []string{"failover_vs_flink", "commit_latency_vs_flink", "commit_latency_vs_kstreams", "tail_vs_jet"} {
		assert.Positive(t, written.Targets[key].Value, key)
	}
	assert.FileExists(t, strings.TrimSuffix(path, ".json")+"-failover-q8.svg")
}
