package compare

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// answerTime bounds the wait for a line, so that a stuck child fails the comparison.
	answerTime = 10 * time.Minute
	// maxLineBytes and maxUnreadLines bound a child's output. Past the second, the child waits.
	maxLineBytes   = 16 << 20
	maxUnreadLines = 4096
	// shownLogBytes of a child's standard error go into an error about it.
	shownLogBytes = 3000
)

// A Process is a child that takes lines on its standard input and answers in
// lines on its standard output. It must end when its input does: then it cannot
// outlive the harness.
type Process struct {
	name, logPath string
	cmd           *exec.Cmd
	input         io.Writer
	lines         chan string
	ended         chan struct{}
}

// Start starts a child, whose standard error goes to a file in the scratch folder.
func (l *Lab) Start(name string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(l.Scratch, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &Process{name: name, logPath: log.Name(), cmd: cmd, lines: make(chan string, maxUnreadLines), ended: make(chan struct{})}
	cmd.Stderr = log
	if p.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	go p.listen(output)
	return p, nil
}

func (p *Process) listen(output io.Reader) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		p.lines <- lines.Text()
	}
	if lines.Err() != nil {
		_ = p.cmd.Process.Kill()
	}
	_ = p.cmd.Wait() // ProcessState says how it ended.
	close(p.ended)
	close(p.lines)
}

// Send writes a line to the child.
func (p *Process) Send(line string) error {
	if _, err := io.WriteString(p.input, line+"\n"); err != nil {
		return p.failure(err.Error())
	}
	return nil
}

// Expect waits for the child's next line, which must begin with word, and returns the rest.
func (p *Process) Expect(ctx context.Context, word string) (string, error) {
	return p.next(ctx, word, false)
}

// Await is like Expect, but passes over other lines.
func (p *Process) Await(ctx context.Context, word string) (string, error) {
	return p.next(ctx, word, true)
}

func (p *Process) next(ctx context.Context, word string, patient bool) (string, error) {
	for deadline := time.After(answerTime); ; {
		select {
		case line, open := <-p.lines:
			switch first, rest, _ := strings.Cut(line, " "); {
			case !open:
				return "", p.failure(fmt.Sprintf("it ended with %v before it said %q", p.cmd.ProcessState, word))
			case first == word:
				return rest, nil
			case !patient:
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
	log, _ := os.ReadFile(p.logPath)
	return fmt.Errorf("%s: %s\n%s", p.name, what, log[max(0, len(log)-shownLogBytes):])
}

// PID returns the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill sends SIGKILL and waits for the child's end. Unread lines are dropped. It may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	for open := true; open; {
		_, open = <-p.lines
	}
}

// CPU returns the processor time that all the child's threads have used, even after its end.
func (p *Process) CPU() (time.Duration, error) {
	select {
	case <-p.ended:
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), nil
	default:
	}
	// This is Linux's clock_getcpuclockid. /proc counts only in hundredths of a second.
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("the processor time of %s: %w", p.name, err)
	}
	return time.Duration(used.Nano()), nil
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
func (p *Process) PeakRSS() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, fmt.Errorf("the memory of %s: %w", p.name, err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(rest, "kB")
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil {
		return 0, p.failure("it has ended, so its memory cannot be read")
	}
	return kibibytes << 10, nil
}

// ResetPeakRSS lowers the peak to what is resident now.
func (p *Process) ResetPeakRSS() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID()), []byte("5"), 0)
}

// A Group is all the processes of one side.
type Group []*Process

// CPU adds up the processes' processor time.
func (g Group) CPU() (time.Duration, error) { return total(g, (*Process).CPU) }

// PeakRSS adds up the processes' peaks.
func (g Group) PeakRSS() (int64, error) { return total(g, (*Process).PeakRSS) }

// Kill ends every process.
func (g Group) Kill() {
	for _, p := range g {
		p.Kill()
	}
}

func total[T ~int64](g Group, figure func(*Process) (T, error)) (sum T, err error) {
	for _, p := range g {
		one, err := figure(p)
		if err != nil {
			return 0, err
		}
		sum += one
	}
	return sum, nil
}
