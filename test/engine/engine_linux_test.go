package engine_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
)

func openFiles(t *testing.T) (files []string) {
	entries, err := os.ReadDir("/proc/self/fd")
	assert.NoError(t, err)
	for _, entry := range entries {
		if target, err := os.Readlink(filepath.Join("/proc/self/fd", entry.Name())); err == nil {
			files = append(files, target)
		}
	}
	return files
}

// hugeBytes sums the mappings for which huge pages were asked, as only the engine does.
func hugeBytes(t *testing.T) (total int) {
	maps, err := os.ReadFile("/proc/self/smaps")
	assert.NoError(t, err)
	kibibytes := 0
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); fields[0] == "Size:" {
			kibibytes, _ = strconv.Atoi(fields[1])
		} else if fields[0] == "VmFlags:" && strings.Contains(line, " hg") && kibibytes >= 2048 {
			total += kibibytes << 10
		}
	}
	return total
}

// engineGoroutines returns the stacks of the goroutines that the engine has started.
func engineGoroutines() (stacks []string) {
	all := make([]byte, 1<<20)
	for stack := range bytes.SplitSeq(all[:runtime.Stack(all, true)], []byte("\n\n")) {
		text := string(stack)
		if (strings.Contains(text, "reprise-stream/reprise") || strings.Contains(text, "gnet")) && !strings.Contains(text, "_test.go") {
			stacks = append(stacks, text)
		}
	}
	return stacks
}

func counting(numbers *numberSource, out *countingSink[stream.Result[int64, int64]], meanwhile func()) *stream.Job {
	job := stream.NewJob("counting")
	keyed := stream.KeyBy(stream.From(job, "numbers", numbers), same)
	stream.Count(keyed.Running().EmitFinal(), "count").Filter(func(stream.Result[int64, int64]) bool { meanwhile(); return true }).To("out", out)
	return job
}

func assertAllGivenBack(t *testing.T, run func(job *stream.Job)) (filesMeanwhile []string) {
	const keys = 200_000
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	files, mapped := openFiles(t), hugeBytes(t)
	out, mappedMeanwhile := &countingSink[stream.Result[int64, int64]]{}, 0
	run(counting(finiteSource(keys), out, sync.OnceFunc(func() { filesMeanwhile, mappedMeanwhile = openFiles(t), hugeBytes(t) })))

	assert.Equal(t, int64(keys), out.committed())
	assert.Subset(t, files, openFiles(t))
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err == nil {
		assert.Greater(t, mappedMeanwhile, mapped)
	}
	assert.Equal(t, mapped, hugeBytes(t))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
	// A goroutine that has said it is done may not have left the scheduler yet.
	waitFor(t, "the end of all goroutines", func() bool { return len(engineGoroutines()) == 0 })
	return filesMeanwhile
}

func TestRunOpensNoPortAndGivesEverythingBack(t *testing.T) {
	before := openFiles(t)
	for _, file := range assertAllGivenBack(t, func(job *stream.Job) { require.NoError(t, reprise.Run(t.Context(), job)) }) {
		if strings.HasPrefix(file, "socket:") {
			assert.Contains(t, before, file)
		}
	}
}

func TestAClusterGivesEverythingBack(t *testing.T) {
	cfg := smallConfig(t)
	cfg.Workers = 2
	meanwhile := assertAllGivenBack(t, func(job *stream.Job) {
		coordinator, workers := launchAll(t, job, cfg)
		for _, engine := range append(workers, coordinator) {
			require.NoError(t, engine.Wait())
		}
	})
	assert.Contains(t, strings.Join(meanwhile, " "), "socket:")
}

func TestASpillFolderThatTakesNoFilesIsRefusedAtTheStart(t *testing.T) {
	cfg := smallConfig(t)
	cfg.SpillDir = "/proc/self" // Not even root can make a file there.
	_, err := reprise.Start(t.Context(), shuffled(&numberSource{}, same, &countingSink[int64]{}), cfg)
	assert.ErrorContains(t, err, "spill.dir: ")
}
