package trials

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A probeSink sends each row to the [probe] at that address as soon as it comes, as
// the peers' sinks do. It waits for no commit, so a recovery repeats rows.
type probeSink string

func (addr probeSink) Open(ctx context.Context, instance stream.Instance) (stream.Writer[[]byte], error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(addr))
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(conn, instance.Subtask, os.Getpid()); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &probeWriter{conn: conn}, nil
}

type probeWriter struct {
	conn net.Conn
	line []byte
}

func (w *probeWriter) Write(row *[]byte, _ time.Time) error {
	w.line = append(append(w.line[:0], *row...), '\n')
	_, err := w.conn.Write(w.line)
	return err
}

func (*probeWriter) Prepare(uint64) (stream.Prepared, error) {
	return stream.Prepared{Data: []byte(checkpointLine + "\n")}, nil
}

func (w *probeWriter) Commit(pending stream.Pending) error {
	_, err := w.conn.Write(pending.Data)
	return err
}

func (*probeWriter) Discard() error { return nil }

func (w *probeWriter) Close() error { return w.conn.Close() }
