package childtest

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// asProgram makes a test binary act as its program, so that the children have the tests'
// tags and race detector.
const asProgram = "REPRISE_TEST_AS_PROGRAM"

// waitLimit is how long a program may take before it counts as stuck.
const waitLimit = 2 * time.Minute

// IsProgram tells TestMain to run the program in place of the tests.
func IsProgram() bool { return os.Getenv(asProgram) != "" }

// A Program is this test binary, running as its program in a process group of its own.
// It is done once its children have ended too, since they hold Stderr.
type Program struct {
	*child.Process
	Stdout, Stderr Output
	t              *testing.T
}

// An Output may be read while it is written.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// StartProgram starts one that is killed, with its children, when the test ends.
func StartProgram(t *testing.T, args ...string) *Program {
	t.Helper()
	p, cmd := &Program{t: t}, child.Self(args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "TMPDIR="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &p.Stdout, &p.Stderr, &syscall.SysProcAttr{Setpgid: true}
	p.Process = Start(t, cmd)
	t.Cleanup(func() {
		p.SignalGroup(syscall.SIGKILL)
		p.Wait()
		assert.NotRegexp(t, `DATA RACE|panic:|fatal error:`, p.Stderr.String())
		if t.Failed() {
			t.Logf("%v\n%s%s", args, &p.Stderr, &p.Stdout)
		}
	})
	return p
}

// ExitCode waits for the end. It returns -1 after a signal.
func (p *Program) ExitCode() int {
	p.t.Helper()
	select {
	case <-p.Done():
	case <-time.After(waitLimit):
		p.SignalGroup(syscall.SIGQUIT) // Each process prints its stacks.
		p.Wait()
		require.FailNow(p.t, "the program is stuck")
	}
	return p.Wait().ExitCode()
}

// Await returns once a condition holds, which it must before the program ends.
func (p *Program) Await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.After(waitLimit); !holds(); {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-p.Done():
			require.FailNow(p.t, "the program ended before "+what)
		case <-deadline:
			require.FailNow(p.t, "the program is stuck before "+what)
		}
	}
}
