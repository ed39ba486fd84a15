package main

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/internal/testutil/freeport"
)

// The functions that take flags also run against etcd.

func killsTheCoordinator(t *testing.T, flags ...string) {
	run := newQueryRun(t, "q5", smallSet(t))
	r := run.run(append(flags, "--workers=3", run.rateFor(2*time.Second), "--kill=coordinator@1s")...)
	assert.Equal(t, []string{"local"}, kinds(r))
	assert.Equal(t, 2, r.Coordinators)
	assert.Equal(t, run.set.events, r.Events)
}

func TestTheCoordinatorIsKilled(t *testing.T) {
	t.Parallel()
	killsTheCoordinator(t)
}

func TestADrainIsNoFailure(t *testing.T) {
	each(t, []string{"coordinator", "worker1"}, func(t *testing.T, victim string) {
		run := newQueryRun(t, "q5", smallSet(t))
		p := run.launch("--workers=3", "--rate=100", "--drain="+victim+"@300ms")
		p.Await("the replacement", func() bool { return strings.Count(p.Stderr.String(), " pid ") == 4 })
		p.Await("more progress", after(p, " events, "))
		assert.NotRegexp(t, `[1-9] recover`, p.Stderr.String())
	})
}

// after returns a condition that holds once standard error has a text one more time.
func after(p *childtest.Program, text string) func() bool {
	count := strings.Count(p.Stderr.String(), text)
	return func() bool { return strings.Count(p.Stderr.String(), text) > count }
}

func TestAnElectedCoordinatorStopsWithASavepoint(t *testing.T) {
	t.Parallel()
	run, savepoint := newQueryRun(t, "q19", smallSet(t)), filepath.Join(t.TempDir(), "savepoint")
	elect := []string{"--workers=2", "--kill=coordinator@1h"}
	stopped := run.finish(run.launch(append(elect, run.rateFor(time.Minute), "--stop-at=300ms", "--savepoint", savepoint)...))
	require.Equal(t, savepoint, stopped.Savepoint)
	require.Less(t, stopped.Events, run.set.events)
	run.run(append(elect, "--restore", savepoint)...)
}

var dashboardLine = regexp.MustCompile(`the dashboard is at (http://127\.0\.0\.1:\d+/)\n`)

// awaitPage returns the first match of a pattern in one of the harness's pages.
func awaitPage(t *testing.T, p *childtest.Program, path, pattern string) (match []string) {
	t.Helper()
	p.Await("the dashboard", func() bool { return dashboardLine.MatchString(p.Stderr.String()) })
	url := dashboardLine.FindStringSubmatch(p.Stderr.String())[1] + path
	p.Await(pattern+" at /"+path, func() bool {
		time.Sleep(20 * time.Millisecond)
		response, err := http.Get(url)
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		page, _ := io.ReadAll(response.Body)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(page))
		return response.StatusCode == http.StatusOK && match != nil
	})
	return match
}

func TestTheHarnessServesItsDashboardAndMetrics(t *testing.T) {
	t.Parallel()
	p := newQueryRun(t, "q1", smallSet(t)).launch("--workers=1", "--rate=10", "--listen=:0")
	awaitPage(t, p, "", "<title>")
	awaitPage(t, p, "metrics", `(?m)^reprise_\w+\{.*worker0`)
}

func outlivesTheCoordinator(t *testing.T, flags ...string) {
	p := newQueryRun(t, "q1", smallSet(t)).launch(append(flags, "--workers=3", "--rate=10", "--listen=127.0.0.1:0")...)
	awaitPage(t, p, "api/v1/status", `"state": ?"running"`)
	victim := awaitPage(t, p, "api/v1/status", `"coordinator": ?"worker(\d)"`)[1]
	require.NoError(t, syscall.Kill(pids(p, int(victim[0]-'0'))[0], syscall.SIGKILL))
	awaitPage(t, p, "api/v1/status", `"cause": ?"[^"]*worker`+victim)
	awaitPage(t, p, "", "<title>")
	awaitPage(t, p, "metrics", `(?m)^reprise_`)
}

func TestTheDashboardOutlivesTheCoordinator(t *testing.T) {
	t.Parallel()
	outlivesTheCoordinator(t, "--kill=coordinator@1h")
}

func TestNoSecretOfAURLIsShown(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"open https://ann:p@ss/w@host/a: no": "open https://xxxxx@host/a: no",
		`"s3:/key:secret@bucket/out" is bad`: `"s3:/xxxxx@bucket/out" is bad`,
		`"https://host/a?sig=secret" is bad`: `"https://host/a?xxxxx" is bad`,
		"--kill worker1@2s: /tmp/a?b":        "--kill worker1@2s: /tmp/a?b",
	} {
		assert.Equal(t, want, cli.Redact(text))
	}
	nobody, release, err := freeport.Reserve()
	require.NoError(t, err)
	defer release()
	url := "http://ann:sesame@" + nobody
	for _, flags := range [][]string{{"--etcd", url + "/path"}, {"--etcd", "http://ann:sesame%@host"}, {"--restore", url}, {"--set", url}, {url}} {
		p := childtest.StartProgram(t, append([]string{"run", "--query=q0", "--events=1", "--workers=1"}, flags...)...)
		assert.Positive(t, p.ExitCode())
		assert.Contains(t, p.Stderr.String(), "perf: ")
		assert.NotContains(t, p.Stderr.String(), "sesame")
	}
}
