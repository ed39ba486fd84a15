package clustertest

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A target is the outside world: a server that holds the committed rows. It compares
// marks, but turns no claimant away, so a worker that was given up for dead can still try.
type target struct {
	mu    sync.Mutex
	rows  []row
	lanes map[string]lane
	// silence is the longest time between two writes to one lane.
	silence time.Duration
}

type lane struct {
	mark    stream.Mark
	written time.Time
}

// serveTarget serves until the listener is closed.
func serveTarget(listener net.Listener) (*target, error) {
	l, server := &target{lanes: map[string]lane{}}, rpc.NewServer()
	if err := server.RegisterName("target", l); err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.ServeConn(conn)
		}
	}()
	return l, nil
}

func (l *target) Claim(name string, mark *stream.Mark) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	*mark = l.lanes[name].mark
	return nil
}

func (l *target) Append(tranche stream.Tranche, _ *struct{}) error {
	rows := make([]row, len(tranche.Records))
	for i, record := range tranche.Records {
		if _, err := binary.Decode(record, binary.BigEndian, &rows[i]); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	before, known := l.lanes[tranche.Lane]
	if before.mark != tranche.Previous {
		return fmt.Errorf("lane %s is at %+v, not %+v", tranche.Lane, before.mark, tranche.Previous)
	}
	if known {
		l.silence = max(l.silence, time.Since(before.written))
	}
	l.rows, l.lanes[tranche.Lane] = append(l.rows, rows...), lane{tranche.Mark, time.Now()}
	return nil
}

func (l *target) committed() []row {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rows
}

// takeSilence starts a new measurement. A lane that is silent now counts in both.
func (l *target) takeSilence() (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	longest, l.silence = l.silence, 0
	for _, each := range l.lanes {
		longest = max(longest, time.Since(each.written))
	}
	return longest
}

type targetSink struct {
	addr string
	sunk *atomic.Int64
}

func (s targetSink) Open(ctx context.Context, _ stream.Instance) (stream.Writer[row], error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr)
	if err != nil {
		return nil, err
	}
	client := rpc.NewClient(conn)
	context.AfterFunc(ctx, func() { _ = client.Close() })
	return stream.Appending(targetClient{client, s.sunk}), nil
}

type targetClient struct {
	client *rpc.Client
	sunk   *atomic.Int64
}

func (c targetClient) Encode(dst []byte, r *row, _ time.Time) ([]byte, error) {
	c.sunk.Add(1)
	return binary.Append(dst, binary.BigEndian, r)
}

func (c targetClient) Claim(lane string) (mark stream.Mark, err error) {
	err = c.client.Call("target.Claim", lane, &mark)
	return mark, err
}

func (c targetClient) Append(tranche stream.Tranche) error {
	return c.client.Call("target.Append", tranche, nil)
}

func (targetClient) Close() error { return nil }
