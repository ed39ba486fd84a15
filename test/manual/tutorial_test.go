package manual_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/freeport"
)

const (
	tutorial = "docs/tutorial.md"
	// patience only bounds a test that fails.
	patience = time.Minute
)

func TestTheTutorialQuotesTheProgramThatItLastLinked(t *testing.T) {
	goFile := regexp.MustCompile(`\]\((\S+\.go)\)`)
	for _, b := range readPage(t, tutorial).blocks {
		if b.language == "go" {
			links := goFile.FindAllStringSubmatch(b.before, -1)
			require.NotEmpty(t, links)
			program := path.Join(path.Dir(tutorial), links[len(links)-1][1])
			assert.Contains(t, wholeLines(read(t, program)), wholeLines(b.text), program)
		}
	}
}

// Each console block is typed into a terminal that has real processes behind it. A block that
// begins with cd opens a new terminal.
func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	files(t, ".go") // go test reuses a result until something changes that the test itself has read.
	programs := t.TempDir()
	// With the tag of make test, the engine is not compiled a second time.
	build := exec.CommandContext(t.Context(), "go", "build", "-tags", "invariants", "-o", programs+"/", "./examples/tutorial/...")
	build.Dir, build.Stderr = root, t.Output()
	require.NoError(t, build.Run())

	var titles, sessions []string
	for _, b := range readPage(t, tutorial).blocks {
		if b.language != "console" {
			continue
		}
		if strings.HasPrefix(b.text, "$ cd ") {
			headings := heading.FindAllStringSubmatch(b.before, -1)
			titles, sessions = append(titles, headings[len(headings)-1][1]), append(sessions, "")
		}
		sessions[len(sessions)-1] += b.text
	}
	require.Len(t, sessions, 6)
	for i, session := range sessions {
		t.Run(titles[i], func(t *testing.T) { newTerminal(t, programs).play(withFreePorts(t, session)) })
	}
}

func withFreePorts(t *testing.T, session string) string {
	free := map[string]string{}
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(session, func(shown string) string {
		if free[shown] == "" {
			addr, release, err := freeport.Reserve()
			require.NoError(t, err)
			t.Cleanup(release)
			free[shown] = addr
		}
		return free[shown]
	})
}

// A terminal does what a shell would with the few commands that the tutorial uses. As on a
// real one, all programs write to one screen, so the order of their lines is checked too.
type terminal struct {
	t             *testing.T
	programs, dir string
	env           []string
	running       []*exec.Cmd
	// screen is written through output, and read through lines.
	screen, output *os.File
	lines          *bufio.Reader
}

func newTerminal(t *testing.T, programs string) *terminal {
	screen, output, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, screen.SetReadDeadline(time.Now().Add(patience)))
	term := &terminal{t: t, programs: programs, dir: t.TempDir(), screen: screen, output: output, lines: bufio.NewReader(screen)}
	t.Cleanup(func() {
		for _, process := range term.running {
			_, _ = process.Process.Kill(), process.Wait()
		}
		_, _ = screen.Close(), output.Close()
	})
	return term
}

func (term *terminal) play(session string) {
	for _, turn := range strings.Split("\n"+strings.TrimSuffix(session, "\n"), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(turn+"\n", "\n")
		term.run(command, shown)
		for want := range strings.Lines(shown) {
			got, err := term.lines.ReadString('\n')
			require.NoError(term.t, err, "waiting for %q after %s", want, command)
			require.Equal(term.t, want, got, "after %s", command)
		}
	}
	require.Empty(term.t, term.running, "the reader is left with processes")
	require.NoError(term.t, term.output.Close())
	rest, err := io.ReadAll(term.lines)
	require.NoError(term.t, err)
	assert.Empty(term.t, string(rest), "the page leaves this output out")
}

var curl = regexp.MustCompile(`^curl (\S+) -d '(.*)'$`)

func (term *terminal) run(command, shown string) {
	words := strings.Fields(command)
	switch last := len(term.running) - 1; {
	case command == `cd "$(mktemp -d)"`:
	case words[0] == "export":
		term.env = append(term.env, words[1:]...)
	case words[0] == "unset":
		term.env = slices.DeleteFunc(term.env, func(v string) bool { return slices.Contains(words, strings.Split(v, "=")[0]) })
	case words[len(words)-1] == "&":
		term.start(words[0], words[1:len(words)-1])
	case curl.MatchString(command):
		match := curl.FindStringSubmatch(command)
		term.post(match[1], match[2])
	case words[0] == "cat":
		term.cat(words[1], shown)
	case command == "kill -9 $!; wait $!":
		term.signal(syscall.SIGKILL, last)
	case command == "kill $(jobs -p); wait":
		term.signal(syscall.SIGTERM, 0)
	default:
		require.Failf(term.t, "the terminal does not know this command", "%s", command)
	}
}

func (term *terminal) start(program string, args []string) {
	process := exec.Command(filepath.Join(term.programs, program), args...)
	// The environment is the page's alone, so no REPRISE_ variable of the test's changes a setting.
	process.Dir, process.Env = term.dir, append([]string{}, term.env...)
	process.Stdout, process.Stderr = term.output, term.t.Output()
	require.NoError(term.t, process.Start())
	term.running = append(term.running, process)
}

func (term *terminal) post(url, body string) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+url, "application/x-www-form-urlencoded", strings.NewReader(body))
	require.NoError(term.t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(term.output, response.Body)
	require.NoError(term.t, err)
}

// cat waits for the files to grow to the size shown, since a commit can follow its reply by a moment.
func (term *terminal) cat(pattern, shown string) {
	var text []byte
	require.EventuallyWithT(term.t, func(t *assert.CollectT) {
		paths, err := filepath.Glob(filepath.Join(term.dir, pattern))
		require.NoError(t, err)
		text = nil
		for _, path := range paths {
			part, err := os.ReadFile(path)
			require.NoError(t, err)
			text = append(text, part...)
		}
		assert.GreaterOrEqual(t, len(text), len(shown), "the files hold %s", text)
	}, patience, time.Millisecond)
	_, err := term.output.Write(text)
	require.NoError(term.t, err)
}

// signal ends the running processes from one on. Each must have lived until then.
func (term *terminal) signal(signal syscall.Signal, from int) {
	ending := term.running[from:]
	for _, process := range ending {
		require.NoError(term.t, process.Process.Signal(signal))
	}
	for _, process := range ending {
		err := process.Wait()
		status := process.ProcessState.Sys().(syscall.WaitStatus)
		assert.True(term.t, status.Signal() == signal || err == nil && signal == syscall.SIGTERM, "%s ended with %v", process, err)
	}
	term.running = term.running[:from]
}
