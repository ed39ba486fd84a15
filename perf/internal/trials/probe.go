package trials

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

const checkpointLine = "checkpoint"

// A probe is the far end of a job's sink. Each of the sink's tasks connects, says its
// number and its process id, and then sends lines: rows, and a checkpointLine whenever
// a checkpoint has completed. Only a row's first arrival counts.
type probe struct {
	arrivalLog
	listener net.Listener
	hangUp   context.CancelFunc
	readers  sync.WaitGroup

	mu   sync.Mutex
	seen map[string]bool
	// hosts holds the process of each task.
	hosts    map[int]int
	openings int
	// checkpoints counts those that task 0 has told of, and loaded the rows of negative positions.
	checkpoints, loaded int
}

func newProbe(w workload) (*probe, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	p := &probe{arrivalLog: arrivalLog{workload: w}, listener: listener, hangUp: hangUp, seen: map[string]bool{}, hosts: map[int]int{}}
	p.readers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			p.readers.Go(func() { p.read(bufio.NewReader(conn)) })
		}
	})
	return p, nil
}

// read drops a line that a kill has cut short.
func (p *probe) read(lines *bufio.Reader) {
	var task, pid int
	if _, err := fmt.Fscanln(lines, &task, &pid); err != nil {
		return
	}
	p.mu.Lock()
	p.hosts[task] = pid
	p.openings++
	p.mu.Unlock()
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		p.record(task, line[:len(line)-1], time.Now())
	}
}

func (p *probe) record(task int, line string, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case line == checkpointLine && task == 0:
		p.checkpoints++
	case line != checkpointLine && !p.seen[line]:
		p.seen[line] = true
		if p.add(task, line, at) < 0 {
			p.loaded++
		}
	}
}

// A progress is what a probe has received, apart from the rows.
type progress struct{ tasks, openings, checkpoints, loaded int }

func (p *probe) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return progress{len(p.hosts), p.openings, p.checkpoints, p.loaded}
}

func (p *probe) host(task int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hosts[task]
}

func (p *probe) close() {
	_ = p.listener.Close()
	p.hangUp()
	p.readers.Wait()
}
