package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestLocalClusterOutlivesAKillAndADrain(t *testing.T) {
	out := &output{t: t}
	peers := []string{childtest.Address(t), childtest.Address(t), childtest.Address(t)}
	launcher := out.start(nil, "-local", "-peers", strings.Join(peers, ","), "-set", "checkpoint.interval=200ms")
	started := func(worker string) []string { return out.find(`started worker=` + worker + ` pid=(\d+)`) }
	signal := func(worker string, signal syscall.Signal) {
		pid, err := strconv.Atoi(started(worker)[0])
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, signal))
	}

	out.awaitProgress()
	signal("worker1", syscall.SIGKILL)
	out.await("worker1 to start again", func() bool { return len(started("worker1")) == 2 })
	out.awaitProgress()
	signal("worker2", syscall.SIGTERM)
	out.await("worker2 to drain", func() bool { return len(out.find(`(INFO drained pid=`+started("worker2")[0]+`)`)) == 1 })
	out.awaitProgress()

	require.NoError(t, launcher.Signal(syscall.SIGINT))
	require.Zero(t, launcher.Wait().ExitCode())
	out.checkCounts()
}

// output collects the lines of several processes.
type output struct {
	t     *testing.T
	mu    sync.Mutex
	lines []string
}

func (o *output) start(environment []string, arguments ...string) *child.Process {
	// The shell joins the two outputs.
	cmd := child.Program("sh", append([]string{"-c", `exec "$0" "$@" 2>&1`, os.Args[0]}, arguments...)...)
	cmd.Env = append([]string{"RUN_EXAMPLE=1", "TMPDIR=" + o.t.TempDir()}, environment...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.OnLine = func(line string) {
		o.t.Log(line)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.lines = append(o.lines, line)
	}
	p := childtest.Start(o.t, cmd)
	o.t.Cleanup(func() { p.SignalGroup(syscall.SIGKILL) })
	return p
}

// find returns the first group of each line that matches.
func (o *output) find(pattern string) (found []string) {
	expression := regexp.MustCompile(pattern)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, line := range o.lines {
		if match := expression.FindStringSubmatch(line); match != nil {
			found = append(found, match[1])
		}
	}
	return found
}

func (o *output) await(what string, done func() bool) {
	require.Eventually(o.t, done, 2*time.Minute, 50*time.Millisecond, "waiting for %s", what)
}

// results returns a sensor's lines in the order of time. One that a new process printed again counts once.
func (o *output) results(sensor int) []string {
	lines := o.find(fmt.Sprintf(`^(\S+ sensor %d: .*)`, sensor))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// awaitProgress waits until every sensor has reported on the present second, or a later one.
func (o *output) awaitProgress() {
	now := time.Now().UTC().Format(time.RFC3339)
	for sensor := range sensorCount {
		o.await("results from "+now, func() bool {
			lines := o.results(sensor)
			return len(lines) > 1 && lines[len(lines)-1] > now
		})
	}
}

// checkCounts requires 100 readings in every second but the first, in which the job began.
func (o *output) checkCounts() {
	for sensor := range sensorCount {
		lines := o.results(sensor)
		first, err := time.Parse(time.RFC3339, strings.Fields(lines[0])[0])
		require.NoError(o.t, err)
		for i := 1; i < len(lines); i++ {
			second := first.Add(time.Duration(i) * time.Second).Format(time.RFC3339)
			require.Contains(o.t, lines[i], fmt.Sprintf("%s sensor %d: 100 readings", second, sensor))
		}
	}
}
