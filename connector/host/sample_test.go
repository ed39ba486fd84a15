package host_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

var newSample = flag.String("new-sample", "", "add a sample with this name to testdata")

const samplePushes = 6

// writeSample leaves a checkpoint with half the pushes, and a journal with the others.
func writeSample(t *testing.T, dir string) {
	out := make(chan delivery, samplePushes)
	job, in := lottery(into(out))
	engine := start(t, job, config(filepath.Join(dir, "state")))
	for n := range samplePushes {
		if n == samplePushes/2 {
			receive(t, out, n)
			require.NoError(t, engine.Savepoint(t.Context(), t.TempDir()))
		}
		require.NoError(t, in.Producer("sample").Push(t.Context(), uint64(n), n))
	}
	delivered := fmt.Sprintln(receive(t, out, samplePushes/2))
	require.NoError(t, engine.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "delivered.txt"), []byte(delivered), 0o600))
}

// Samples are what releases have stored. They are never rewritten.
func TestTheJournalOfEveryVersionReplays(t *testing.T) {
	if *newSample != "" {
		writeSample(t, filepath.Join("testdata", *newSample))
	}
	samples, err := filepath.Glob("testdata/*/state")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		dir, out := t.TempDir(), make(chan delivery, samplePushes)
		require.NoError(t, os.CopyFS(dir, os.DirFS(sample)))
		job, in := lottery(into(out))
		engine := start(t, job, config(dir))
		for n := range samplePushes {
			require.NoError(t, in.Producer("sample").Push(t.Context(), uint64(n), -1))
		}
		require.NoError(t, in.End(t.Context()))
		require.NoError(t, engine.Wait())

		want, err := os.ReadFile(filepath.Join(sample, "../delivered.txt"))
		require.NoError(t, err)
		got := receive(t, out, len(out))
		require.GreaterOrEqual(t, len(got), samplePushes/2)
		assert.Equal(t, string(want), fmt.Sprintln(got[len(got)-samplePushes/2:]), sample)
	}
}

// Each sample has the pushes 1 to 6, of which a checkpoint covers at most three. A sum is stored
// differently now, so their journals cannot be replayed step by step.
func TestThePushesOfAReleaseAreFedAgain(t *testing.T) {
	for name, mode := range map[string]reprise.SinkCommit{
		"checkpoint": reprise.CommitAtCheckpoints, "no-checkpoint": reprise.CommitAtCheckpoints, "immediate": reprise.CommitImmediately,
	} {
		t.Run(name, func(t *testing.T) {
			out, cfg := &list[stream.Result[bool, float64]]{}, defaults(t.TempDir())
			cfg.SinkCommit = mode
			require.NoError(t, os.CopyFS(cfg.StateDir, os.DirFS(filepath.Join("testdata", "sums-v1", name))))
			job := stream.NewJob("sums")
			in := host.NewInput[int](job, "in")
			keyed := stream.KeyBy(in.Stream(), func(int) bool { return true })
			stream.Aggregate(keyed.Running(), "sum", agg.Sum(func(n int) float64 { return float64(n) })).To("out", out.sink())
			require.NoError(t, finish(t, job, in, cfg))

			var sums []float64
			for _, result := range out.all() {
				sums = append(sums, result.Value)
			}
			require.GreaterOrEqual(t, len(sums), 3)
			assert.Equal(t, []float64{10, 15, 21}, sums[len(sums)-3:])
		})
	}
}

func TestAReleasesCallbackThatGotRandomNumbersIsInDoubtIfTheJobChanges(t *testing.T) {
	out, cfg := make(chan delivery, 2*samplePushes), config(t.TempDir())
	require.NoError(t, os.CopyFS(cfg.StateDir, os.DirFS("testdata/v1/state")))
	changed := func() error {
		job, in := lottery(into(out))
		job.DeadLetters("failed", (&list[stream.DeadLetter]{}).sink())
		return finish(t, job, in, cfg)
	}
	require.ErrorContains(t, changed(), `kept no marks for "draws"`)
	require.Empty(t, out)

	cfg.InDoubt = reprise.ContinueInDoubt
	require.NoError(t, changed())
	got := receive(t, out, len(out))
	require.NotEmpty(t, got)
	assert.Equal(t, [2]int{samplePushes - 1, samplePushes}, [2]int{got[len(got)-1].Number, got[len(got)-1].Turn})
}
