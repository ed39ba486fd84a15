//go:build unix

package table_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// A cluster runs the real engine: a coordinator in the test's process, which has no
// tasks and so has to send every query to another, and workers that are processes.
type cluster struct {
	*testing.T
	views
	ctx     context.Context
	engine  *reprise.Execution
	dir     string
	workers []*exec.Cmd
}

const (
	workers     = 3
	clusterKeys = 30
	// patience is how long a test may take before it counts as stuck.
	patience = time.Minute

	coordinatorVariable = "TABLE_TEST_COORDINATOR"
	dirVariable         = "TABLE_TEST_DIR"
	failoverVariable    = "TABLE_TEST_FAILOVER"
)

func TestMain(m *testing.M) {
	if os.Getenv(coordinatorVariable) == "" {
		os.Exit(m.Run())
	}
	if err := work(); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

// work runs a worker until the test closes its standard input, or dies.
func work() error {
	dir := os.Getenv(dirVariable)
	job, _ := clusterJob(dir)
	cfg := clusterConfig(dir, reprise.Failover(os.Getenv(failoverVariable)))
	cfg.Coordinator = os.Getenv(coordinatorVariable)
	engine, err := reprise.Start(context.Background(), job, cfg)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	return engine.Close()
}

func clusterConfig(dir string, failover reprise.Failover) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Listen, cfg.StateDir, cfg.Workers, cfg.Memory = "127.0.0.1:0", filepath.Join(dir, "state"), workers, 16<<20
	cfg.Failover, cfg.CheckpointInterval = failover, time.Hour
	cfg.FailureTimeout = 30 * time.Second // A test looks at the job while a worker is silent.
	cfg.CloseTimeout = 0                  // Close stands in for a crash.
	return cfg
}

func startCluster(t *testing.T, failover reprise.Failover) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c := &cluster{T: t, ctx: ctx, dir: t.TempDir()}
	release(t, c.dir, 0)
	var job *stream.Job
	job, c.views = clusterJob(c.dir)
	cfg := clusterConfig(c.dir, failover)
	cfg.CoordinatorOnly = true
	var err error
	c.engine, err = reprise.Start(context.Background(), job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.engine.Close()) })
	for range workers {
		worker := exec.Command(os.Args[0])
		worker.Env = append(os.Environ(), coordinatorVariable+"="+c.engine.Engine().Addr(), dirVariable+"="+c.dir, failoverVariable+"="+string(failover))
		worker.Stderr = os.Stderr
		_, err := worker.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, worker.Start())
		t.Cleanup(func() { _, _ = worker.Process.Kill(), worker.Wait() })
		c.workers = append(c.workers, worker)
	}
	return c
}

type views struct {
	// rows has each key's last number, windows its counts by 100 numbers, and draws a
	// random number that changes with each of its records.
	rows    *table.OrderedView[int, int]
	windows *table.WindowView[int, int64]
	draws   *table.View[int, draw]
}

type draw struct {
	Records int
	Number  uint64
}

func clusterJob(dir string) (*stream.Job, views) {
	job := stream.NewJob("queried")
	numbers := stream.KeyBy(stream.From(job, "numbers", counter{dir: dir}).EventTime(at, 0), func(n int) int { return n % clusterKeys })
	counts := stream.Count(numbers.Window(stream.Tumbling(100*time.Second)).EmitRevisions(), "counts")
	last := stream.NewValueState[draw]("last")
	draws := stream.Process(numbers, "draws", func(c *stream.Context[int, struct{}], _ int) error {
		before, _ := last.Get(c)
		last.Set(c, draw{before.Records + 1, c.Rand().Uint64()})
		return nil
	}, last)
	return job, views{table.From(numbers, "rows").OrderedView(cmp.Compare[int]), table.ViewWindows(counts, "windows"), table.ViewState[int](draws, last)}
}

// release lets the counter in a folder count up to, but without, a number.
func release(t *testing.T, dir string, limit int) {
	next := filepath.Join(dir, "next")
	require.NoError(t, os.WriteFile(next, []byte(strconv.Itoa(limit)), 0o600))
	require.NoError(t, os.Rename(next, filepath.Join(dir, "limit")))
}

// A counter is a source of the numbers from 0, as far as a file allows.
type counter struct {
	dir  string
	next int
}

func (s counter) Open(context.Context, stream.Instance) (stream.Reader[int], error) { return s, nil }

func (counter) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "numbers"}}, Final: true}, nil
}

func (s counter) OpenSplit(_ string, position []byte) (stream.SplitReader[int], error) {
	next, _ := binary.Uvarint(position)
	return &counter{s.dir, int(next)}, nil
}

func (s *counter) Read(batch *stream.Batch[int]) error {
	text, err := os.ReadFile(filepath.Join(s.dir, "limit"))
	if err != nil {
		return err
	}
	limit, err := strconv.Atoi(string(text))
	for ; s.next < limit && batch.Room() > 0; s.next++ {
		*batch.Add(int64(s.next)) = s.next
	}
	batch.RetryAfter(5 * time.Millisecond)
	return err
}

func (s *counter) Position(dst []byte) []byte { return binary.AppendUvarint(dst, uint64(s.next)) }
func (*counter) Place(offset int64) string    { return strconv.FormatInt(offset, 10) }
func (counter) Close() error                  { return nil }
