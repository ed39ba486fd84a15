// Package upgrade_test resumes what releases have stored of every kind of step.
package upgrade_test

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
)

// Each folder in testdata is what a version stored halfway through the catalogue. They are
// never rewritten: a new format gets a new folder.
var newSample = flag.String("new-sample", "", "add a sample of this name to testdata")

const stop, total = 45, 100

func config(dir string, parallelism int) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.Parallelism, cfg.Memory, cfg.CheckpointInterval = dir, parallelism, 32<<20, time.Hour
	return cfg
}

func writeSample(t *testing.T, savepoint string) string {
	require.NoDirExists(t, savepoint)
	x := statetest.Start(t, catalogue(statetest.NewFeed(stop, total), &statetest.HeldLines{}, true), config(t.TempDir(), 2))
	statetest.Await(t, x, func() bool { return x.Status().Records == 2*stop })
	require.NoError(t, x.Stop(t.Context(), savepoint))
	return savepoint
}

func TestEveryKindOfStepOfEveryVersionGoesOn(t *testing.T) {
	if *newSample != "" {
		writeSample(t, filepath.Join("testdata", *newSample))
	}
	samples, err := filepath.Glob(filepath.Join("testdata", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	run := func(t *testing.T, cfg reprise.Config) []string {
		var out statetest.HeldLines
		statetest.Finish(t, catalogue(statetest.NewFeed(total, total), &out, false), cfg)
		return out.Committed
	}
	unbroken := run(t, config(t.TempDir(), 1))
	require.Greater(t, len(unbroken), 5*total)

	for _, sample := range append(samples, writeSample(t, filepath.Join(t.TempDir(), "this build"))) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			for _, parallelism := range []int{2, 3} {
				cfg := config(t.TempDir(), parallelism)
				cfg.Restore = sample
				require.ElementsMatch(t, unbroken, run(t, cfg))
			}
		})
	}
}
