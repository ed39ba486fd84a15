package table_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/statetest"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// A backlog is a source whose one split has a row for each key below present. Only those
// below fetched have arrived, and those from present on are news.
type backlog struct{ present, fetched int }

func (b *backlog) Open(context.Context, stream.Instance) (stream.Reader[write], error) { return b, nil }
func (*backlog) Close() error                                                          { return nil }

func (*backlog) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "rows"}}, Final: true}, nil
}

func (b *backlog) OpenSplit(_ string, position []byte) (stream.SplitReader[write], error) {
	next, _ := binary.Uvarint(position)
	return &backlogReader{b, int(next)}, nil
}

type backlogReader struct {
	*backlog
	next int
}

func (*backlogReader) Place(offset int64) string    { return strconv.FormatInt(offset, 10) }
func (r *backlogReader) Position(dst []byte) []byte { return binary.AppendUvarint(dst, uint64(r.next)) }

// Read always claims to be behind, as the reader of a busy topic is.
func (r *backlogReader) Read(batch *stream.Batch[write]) error {
	for ; r.next < r.fetched && batch.Room() > 0; r.next++ {
		*batch.Add(int64(r.next)) = write{Key: r.next, Value: r.next + 1, At: r.next}
	}
	if r.next >= r.present {
		batch.CaughtUp()
	}
	batch.Behind()
	batch.RetryAfter(time.Second)
	return nil
}

func TestALookupWaitsForTheBacklogOfItsTable(t *testing.T) {
	const rows = 600
	for name, build := range map[string]func(stream.Stream[write]) numbers{
		"plain":     func(s stream.Stream[write]) numbers { return table.FromChanges(changesOf(s), "rows") },
		"broadcast": func(s stream.Stream[write]) numbers { return table.FromChanges(changesOf(s), "rows").Broadcast() },
		"timed": func(s stream.Stream[write]) numbers {
			return table.FromChanges(changesOf(s.EventTime(timeOf, 0)), "rows")
		},
		"called": func(s stream.Stream[write]) numbers {
			return table.FromChanges(changesOf(stream.Call(s, "call", func(_ context.Context, w write) (write, error) { return w, nil })), "rows")
		},
		"derived": func(s stream.Stream[write]) numbers {
			t := table.FromChanges(changesOf(s.Rebalance()), "rows")
			return table.ForeignJoin(t, t, "join", func(int) (int, bool) { return rows - 1, true }, func(l, _ int) int { return l })
		},
		"looked up": func(s stream.Stream[write]) numbers {
			first := table.FromChanges(changesOf(s), "first")
			return table.FromChanges(changesOf(table.Lookup(stream.KeyBy(s, func(write) int { return rows - 1 }), first, "same source",
				func(w write, _ int) write { return w })), "rows")
		},
	} {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				r := rig{reprisetest.New(t, reprisetest.Faults(), reprisetest.Seed(seed), reprisetest.Parallelism(1+int(seed%3))), stream.NewJob("test")}
				source := &backlog{present: rows, fetched: rows / 2}
				in, records := r.input("records", stream.IdleAfter(time.Second))
				found := table.LeftLookup(stream.KeyBy(records, keyOf), build(stream.From(r.job, "table", source)), "look-up", lookUp)
				out := output(r, "out", found)
				counts := output(r, "counts", stream.Count(found.Window(stream.Tumbling(10*time.Second)), "count"))
				r.Start(r.job)
				in.Send(write{Key: 0, At: 1}, write{Key: rows - 1, At: 2}, write{Key: 7, At: 30})
				r.Advance(3 * time.Second)
				if seed >= 3 {
					r.Rescale(2)
				}
				require.Empty(t, out.Records())

				source.fetched = rows + 50
				r.Advance(3 * time.Second)
				assert.ElementsMatch(t, []lookedUp{{write{At: 1}, 1}, {write{Key: rows - 1, At: 2}, rows}, {write{Key: 7, At: 30}, 8}}, out.Take())
				require.Len(t, counts.Records(), 1)
				assert.EqualValues(t, 2, counts.Records()[0].Value, "records that waited are not late")

				r.Checkpoint()
				source.present = 2 * rows
				r.Crash()
				in.Send(write{Key: 1, At: 31})
				assert.Len(t, out.Take(), 1, "a table stays loaded")
			})
		}
	}
}

func TestALookupWithNoWaitTakesTheTableAsItIs(t *testing.T) {
	r := newRig(t)
	in, records := r.input("records")
	rows := table.FromChanges(changesOf(stream.From(r.job, "table", &backlog{present: 9, fetched: 1})), "rows")
	out := output(r, "out", table.LeftLookup(stream.KeyBy(records, keyOf), rows, "look-up", lookUp, table.NoWait()))
	r.Start(r.job)
	in.Send(write{Key: 0}, write{Key: 5})
	assert.Equal(t, []lookedUp{{write{Key: 0}, 1}, {write{Key: 5}, 0}}, out.Records())
}

func TestEveryOrderFindsItsCustomerInALargeFile(t *testing.T) {
	const customers, orders = 50_000, 1000
	dir := t.TempDir()
	numbersIn := func(name string, count, step int) stream.Source[int] {
		var text []byte
		for n := range count {
			text = fmt.Appendln(text, customers-1-n*step)
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		return file.Source[int](filepath.Join(dir, name))
	}
	job, cfg := stream.NewJob("orders"), reprise.DefaultConfig()
	cfg.StateDir, cfg.Parallelism = filepath.Join(dir, "state"), 2
	known := table.From(stream.KeyBy(stream.From(job, "customers", numbersIn("customers.jsonl", customers, 1)), itself), "known")
	placed := stream.KeyBy(stream.From(job, "orders", numbersIn("orders.jsonl", orders, customers/orders)), itself)
	table.Lookup(placed, known, "named", func(_, customer int) int { return customer }).To("out", file.Sink[int](filepath.Join(dir, "out")))
	execution, err := reprise.Start(t.Context(), job, cfg)
	require.NoError(t, err)
	require.NoError(t, execution.Wait())
	assert.Len(t, statetest.Output[int](t, filepath.Join(dir, "out")), orders)
}

func TestALookupWaitsForAWatchedFolderAndNotForPushes(t *testing.T) {
	const customers = 20_000
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dir := t.TempDir()
	var text []byte
	for n := range customers {
		text = fmt.Appendln(text, n)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "customers.jsonl"), text, 0o600))
	job, cfg := stream.NewJob("orders"), reprise.DefaultConfig()
	cfg.StateDir, cfg.Parallelism = filepath.Join(dir, "state"), 2
	watched := stream.From(job, "customers", file.Source[int](filepath.Join(dir, "*.jsonl"), file.Watch(time.Hour)))
	pushed, orders := host.NewInput[int](job, "pushed"), host.NewInput[int](job, "orders")
	known := table.From(stream.KeyBy(stream.Union(watched, pushed.Stream()), itself), "known")
	found := make(chan bool, 1)
	table.LeftLookup(stream.KeyBy(orders.Stream(), itself), known, "named", func(_ int, row maybe) bool { return row.OK }).
		To("out", host.Callback(func(_ context.Context, _ string, ok bool) error {
			found <- ok
			return nil
		}))
	execution, err := reprise.Start(ctx, job, cfg)
	require.NoError(t, err)
	defer func() { assert.NoError(t, execution.Close()) }()
	require.NoError(t, orders.Push(ctx, customers-1))
	select {
	case ok := <-found:
		assert.True(t, ok)
	case <-ctx.Done():
		t.Fatal("the order is still waiting")
	}
}
