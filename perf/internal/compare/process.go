package compare

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

const (
	// answerTime bounds the wait for a line, so that a stuck child fails the comparison.
	answerTime = 10 * time.Minute
	// maxUnreadLines bounds a child's output. Past it, the child waits.
	maxUnreadLines = 4096
	// shownLogBytes of a child's standard error go into an error about it.
	shownLogBytes = 3000
)

// A Process is a child that takes lines on its standard input and answers in
// lines on its standard output.
type Process struct {
	*child.Process
	name, logPath string
	lines         chan string
}

// Start starts a child, whose standard error goes to a file in the scratch folder.
func (env *Env) Start(name string, cmd child.Command) (*Process, error) {
	log, err := os.CreateTemp(env.Scratch, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &Process{name: name, logPath: log.Name(), lines: make(chan string, maxUnreadLines)}
	cmd.Stderr, cmd.OnLine = log, func(line string) { p.lines <- line }
	if p.Process, err = cmd.Start(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	go func() {
		p.Wait()
		close(p.lines)
	}()
	return p, nil
}

// Send writes a line to the child.
func (p *Process) Send(line string) error {
	if _, err := io.WriteString(p.Input, line+"\n"); err != nil {
		return p.failure(err.Error())
	}
	return nil
}

// Expect waits for the child's next line, which must begin with word, and returns the rest.
func (p *Process) Expect(ctx context.Context, word string) (string, error) {
	return p.next(ctx, word, false)
}

func (p *Process) next(ctx context.Context, word string, skipOthers bool) (string, error) {
	for deadline := time.After(answerTime); ; {
		select {
		case line, open := <-p.lines:
			switch first, rest, _ := strings.Cut(line, " "); {
			case !open:
				return "", p.failure(fmt.Sprintf("it ended with %v before it said %q", p.Wait(), word))
			case first == word:
				return rest, nil
			case !skipOthers:
				return "", p.failure(fmt.Sprintf("it said %q instead of %q", line, word))
			}
		case <-deadline:
			return "", p.failure(fmt.Sprintf("it has not said %q after %v", word, answerTime))
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// Ask sends a line, and expects an answer.
func (p *Process) Ask(ctx context.Context, line, word string) (string, error) {
	if err := p.Send(line); err != nil {
		return "", err
	}
	return p.Expect(ctx, word)
}

// Lines delivers the child's lines as they come, and is closed when it has ended.
func (p *Process) Lines() <-chan string { return p.lines }

func (p *Process) failure(what string) error {
	return fmt.Errorf("%s: %s\n%s", p.name, what, child.Tail(p.logPath, shownLogBytes))
}

// Kill sends SIGKILL and waits for the child's end. Unread lines are dropped. It may be called again.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	for open := true; open; {
		_, open = <-p.lines
	}
}

// compiling returns the part of CPU that went to a JVM's just-in-time compilers.
// The JVM must keep those threads for good.
func (p *Process) compiling() (used time.Duration, err error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.PID()))
	for _, thread := range threads {
		if name, _ := os.ReadFile(filepath.Join(thread, "comm")); strings.Contains(string(name), " CompilerThre") {
			var nanoseconds int64
			statistics, _ := os.ReadFile(filepath.Join(thread, "schedstat"))
			if _, err := fmt.Sscan(string(statistics), &nanoseconds); err != nil {
				return 0, fmt.Errorf("%s/schedstat: %w", thread, err)
			}
			used += time.Duration(nanoseconds)
		}
	}
	return used, err
}

// PeakRSS returns the most memory that the living child has had resident, in
// bytes, since its start or the last ResetPeakRSS.
func (p *Process) PeakRSS() (int64, error) { return child.MemoryBytes(p.PID(), "VmHWM") }

// ResetPeakRSS lowers the peak to what is resident now.
func (p *Process) ResetPeakRSS() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID()), []byte("5"), 0)
}

// A Group is all the processes of one side.
type Group []*Process

// Kill ends every process, all at once.
func (g Group) Kill() {
	for _, p := range g { // Process.Kill alone would wait for each before the next.
		_ = p.Signal(syscall.SIGKILL)
	}
	for _, p := range g {
		p.Kill()
	}
}

// Total adds up a figure of each process.
func Total[T ~int64](g Group, figure func(*Process) (T, error)) (sum T, err error) {
	for _, p := range g {
		one, err := figure(p)
		if err != nil {
			return 0, err
		}
		sum += one
	}
	return sum, nil
}
