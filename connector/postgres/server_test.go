//go:build integration

package postgres_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/stream"
)

const patience = time.Minute

func variable(t testing.TB, name string) string {
	value := os.Getenv(name)
	require.NotEmpty(t, value, "%s is not set; run scripts/test-integration", name)
	return value
}

// A database is a schema of one test's own, which its URL has as the search path.
type database struct {
	t           testing.TB
	url, schema string
	conn        *pgx.Conn
}

func newDatabase(t testing.TB, statements ...string) *database {
	d := &database{t: t, schema: fmt.Sprintf("test_%x", rand.Text()[:8])}
	d.url = variable(t, "REPRISE_POSTGRES_URL") + "&search_path=" + d.schema
	d.conn = connect(t, d.url)
	d.exec("CREATE SCHEMA " + d.schema)
	t.Cleanup(func() { d.exec("DROP SCHEMA " + d.schema + " CASCADE") })
	d.exec(statements...)
	return d
}

func connect(t testing.TB, url string) *pgx.Conn {
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	for _, sql := range statements {
		_, err := d.conn.Exec(context.Background(), sql)
		require.NoError(d.t, err, sql)
	}
}

// column returns the only column of a query.
func column[T any](d *database, sql string) []T {
	d.t.Helper()
	rows, _ := d.conn.Query(context.Background(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(d.t, err, sql)
	return values
}

// rows returns a table's rows as text, in order.
func (d *database) rows(table string) []string {
	d.t.Helper()
	return column[string](d, "SELECT t::text FROM "+table+" t ORDER BY t")
}

func (d *database) await(condition string) {
	d.t.Helper()
	for deadline := time.Now().Add(patience); !column[bool](d, "SELECT "+condition)[0]; time.Sleep(2 * time.Millisecond) {
		require.True(d.t, time.Now().Before(deadline), "waiting for %s", condition)
	}
}

// A claimant is a sink that has claimed the lane.
type claimant[T any] struct {
	stream.Appender[T]
	t           testing.TB
	incarnation uint64
	mark        stream.Mark
	cancel      context.CancelFunc
	log         *logBuffer
	// skips and reported go into each tranche.
	skips    bool
	reported uint64
}

const lane = "job/sink/0"

func open[T any](t testing.TB, sink stream.Sink[T], incarnation uint64) *claimant[T] {
	ctx, cancel := context.WithCancel(context.Background())
	c := &claimant[T]{t: t, incarnation: incarnation, cancel: cancel, log: new(logBuffer)}
	writer, err := sink.Open(ctx, stream.Instance{Parallelism: 1, Incarnation: incarnation, Logger: c.log.logger()})
	require.NoError(t, err)
	t.Cleanup(func() { cancel(); assert.NoError(t, writer.Close()) })
	// The sink's own appender has its optional methods too.
	c.Appender = reflect.ValueOf(writer).FieldByName("Appender").Interface().(stream.Appender[T])
	return c
}

func claim[T any](t testing.TB, sink stream.Sink[T], incarnation uint64) *claimant[T] {
	t.Helper()
	c := open(t, sink, incarnation)
	var err error
	c.mark, err = c.Claim(lane)
	require.NoError(t, err)
	return c
}

func (c *claimant[T]) try(records ...T) error {
	position := c.mark.Position + uint64(len(records))
	tranche := stream.Tranche{Lane: lane, Previous: c.mark, Mark: stream.Mark{Incarnation: c.incarnation, Position: position, Sum: position}}
	tranche.SkipRefused, tranche.Reported = c.skips, c.reported
	for i := range records {
		data, err := c.Encode(nil, &records[i], time.Time{})
		if err != nil {
			return err
		}
		tranche.Records = append(tranche.Records, data)
	}
	err := c.Append(tranche)
	if err == nil {
		c.mark = tranche.Mark
	}
	return err
}

func (c *claimant[T]) write(records ...T) {
	c.t.Helper()
	require.NoError(c.t, c.try(records...))
}

func (c *claimant[T]) begin(records ...T) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.try(records...) }()
	return done
}

type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

// A relay stands between a sink and the server, to count and to disturb.
type relay struct {
	url string
	// trips counts how often the client has spoken after the server.
	trips atomic.Int64
	// fromClient and fromServer, if set, see what passes, and cut the connection
	// instead by returning false.
	fromClient, fromServer atomic.Pointer[func([]byte) bool]
}

func newRelay(t testing.TB, target string) *relay {
	u, err := url.Parse(target)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	u.Host = listener.Addr().String()
	r := &relay{url: u.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			backend, err := net.Dial("tcp", server)
			if err != nil {
				_ = client.Close()
				continue
			}
			var answered atomic.Bool
			go pass(client, backend, &r.fromServer, func() { answered.Store(true) })
			go pass(backend, client, &r.fromClient, func() {
				if answered.Swap(false) {
					r.trips.Add(1)
				}
			})
		}
	}()
	return r
}

func pass(to, from net.Conn, hook *atomic.Pointer[func([]byte) bool], note func()) {
	defer func() { _, _ = to.Close(), from.Close() }()
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		if see := hook.Load(); err != nil || see != nil && !(*see)(buffer[:n]) {
			return
		}
		note()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// A server is a PostgreSQL of one test's own, for it to stop.
type server struct {
	t                 *testing.T
	url, folder, port string
	process           *exec.Cmd
}

const ownPassword = "own-server-secret"

func newServer(t *testing.T) *server {
	// The folders of t.TempDir are closed to the user that the server may run as.
	folder, err := os.MkdirTemp("", "reprise-postgres")
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &server{
		t: t, folder: folder, port: fmt.Sprint(listener.Addr().(*net.TCPAddr).Port),
		url: fmt.Sprintf("postgres://reprise:%s@%s/postgres?sslmode=disable", ownPassword, listener.Addr()),
	}
	require.NoError(t, listener.Close())
	t.Cleanup(func() {
		s.stop(syscall.SIGQUIT)
		assert.NoError(t, os.RemoveAll(folder))
	})
	return s
}

func (s *server) start() *database {
	s.process = exec.Command("../../scripts/postgres-server", variable(s.t, "REPRISE_POSTGRES_BIN"), s.folder, s.port)
	output := new(logBuffer)
	s.process.Env, s.process.Stderr = append(os.Environ(), "PASSWORD="+ownPassword), output
	require.NoError(s.t, s.process.Start())
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), s.url)
		if err == nil {
			s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
			return &database{t: s.t, url: s.url, conn: conn}
		}
		require.True(s.t, time.Now().Before(deadline), "%v\n%s", err, output)
	}
}

func (s *server) stop(signal syscall.Signal) {
	if s.process != nil && s.process.Process != nil {
		assert.NoError(s.t, s.process.Process.Signal(signal))
		assert.NoError(s.t, s.process.Wait())
		s.process = nil
	}
}
