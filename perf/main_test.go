package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/perf/internal/harness"
)

func TestMain(m *testing.M) {
	if childtest.IsProgram() {
		main()
		return
	}
	// A paced job is mostly idle. The command line can still override this.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	debug.SetGCPercent(400) // Checking rows makes much garbage.
	var err error
	if scratch, err = os.MkdirTemp("", "reprise-perf-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// scratch holds what several tests share.
var scratch string

// quick says that there is time for only a sample of the runs.
func quick() bool { return raceDetector || testing.Short() }

// pids lists the processes that have been a worker, in order.
func pids(p *childtest.Program, worker int) (found []int) {
	line := regexp.MustCompile(fmt.Sprintf(`(?m)^worker %d pid (\d+)$`, worker))
	for _, match := range line.FindAllStringSubmatch(p.Stderr.String(), -1) {
		pid, _ := strconv.Atoi(match[1])
		found = append(found, pid)
	}
	return found
}

// A queryRun is a "perf run" that can be repeated, and whose output can be checked.
type queryRun struct {
	t          *testing.T
	query      string
	set        *eventSet
	output     string
	reportFile string
}

func newQueryRun(t *testing.T, query string, set *eventSet) *queryRun {
	dir := t.TempDir()
	return &queryRun{t, query, set, filepath.Join(dir, "out"), filepath.Join(dir, "report.json")}
}

func (run *queryRun) launch(flags ...string) *childtest.Program {
	run.t.Helper()
	return childtest.StartProgram(run.t, slices.Concat([]string{
		"run", "--query", run.query, run.set.flag, "--output", run.output, "--report", run.reportFile,
		// A killed worker is noticed without the timeout, which a busy machine could trip.
		"--set", "failure.timeout=1m", "--set", "memory=16MiB", "--set", "checkpoint.interval=100ms",
	}, flags)...)
}

// finish waits for a run to succeed, and returns its report.
func (run *queryRun) finish(p *childtest.Program) (r harness.Report) {
	run.t.Helper()
	require.Zero(run.t, p.ExitCode())
	text, err := os.ReadFile(run.reportFile)
	require.NoError(run.t, err)
	require.NoError(run.t, json.Unmarshal(text, &r))
	return r
}

// run runs the query to its end, and checks the output.
func (run *queryRun) run(flags ...string) harness.Report {
	run.t.Helper()
	r := run.finish(run.launch(flags...))
	run.check()
	return r
}

// rateFor returns the --rate at which the input takes that long.
func (run *queryRun) rateFor(d time.Duration) string {
	return fmt.Sprintf("--rate=%f", float64(run.set.events)/d.Seconds())
}

func (run *queryRun) committedFiles() int {
	files, _ := filepath.Glob(filepath.Join(run.output, "*.jsonl"))
	return len(files)
}

func kinds(r harness.Report) (kinds []string) {
	for _, each := range r.Recoveries {
		kinds = append(kinds, each.Kind)
	}
	return kinds
}
