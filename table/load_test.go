package table_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// A backlog is a source whose one split has a row for each key below present. Only those
// below fetched have arrived, and those from present on are news.
type backlog struct {
	present, fetched int
	ends             bool
}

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
	if r.next >= r.present && r.ends {
		batch.End()
		return nil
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

				r.Restart()
				in.Send(write{Key: 2*rows - 1, At: 32}, write{Key: 2, At: 50})
				r.Advance(3 * time.Second)
				if seed%2 == 0 {
					r.Checkpoint()
				}
				r.Crash("look-up")
				require.Len(t, counts.Records(), 1, "the watermark waits too")
				source.fetched = 2 * rows
				r.Advance(3 * time.Second)
				assert.ElementsMatch(t, []lookedUp{{write{Key: 2*rows - 1, At: 32}, 2 * rows}, {write{Key: 2, At: 50}, 3}}, out.Take())
				require.Len(t, counts.Records(), 2)
				assert.EqualValues(t, 3, counts.Records()[1].Value)
			})
		}
	}
}

func TestALookupWaitsForResultsThatAnAggregateHolds(t *testing.T) {
	type windows = stream.Windowed[int, write]
	tens := stream.Tumbling(10 * time.Second)
	for name, test := range map[string]struct {
		window func(stream.Keyed[int, write]) windows
		ends   bool
		want   int
	}{
		"final":             {func(k stream.Keyed[int, write]) windows { return k.Running().EmitFinal() }, true, 1},
		"final and endless": {func(k stream.Keyed[int, write]) windows { return k.Running().EmitFinal() }, false, 0},
		"every":             {func(k stream.Keyed[int, write]) windows { return k.Running().EmitEvery(time.Hour) }, true, 1},
		"every and endless": {func(k stream.Keyed[int, write]) windows { return k.Running().EmitEvery(time.Hour) }, false, 1},
		"open window":       {func(k stream.Keyed[int, write]) windows { return k.Window(stream.Days(time.UTC)).EmitEvery(time.Hour) }, false, 1},
		"closed window":     {func(k stream.Keyed[int, write]) windows { return k.Window(tens) }, false, 1},
	} {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				r := rig{reprisetest.New(t, reprisetest.Faults(), reprisetest.Seed(seed), reprisetest.Parallelism(1+int(seed%3))), stream.NewJob("test")}
				source := &backlog{present: 30, ends: test.ends}
				in, records := r.input("records")
				writes := stream.From(r.job, "table", source).EventTime(timeOf, 0)
				if seed >= 3 {
					writes = writes.Rebalance()
				}
				counts := table.FromResults(stream.Count(test.window(stream.KeyBy(writes, keyOf)), "count"), "counts")
				out := output(r, "out", table.LeftLookup(stream.KeyBy(records, keyOf), counts, "look-up",
					func(_ write, count stream.Maybe[int64]) int { return int(count.Value) }))
				r.Start(r.job)
				in.Send(write{Key: 0}, write{Key: 1}, write{Key: 2}, write{Key: 19})
				source.fetched = source.present
				r.Advance(2 * time.Second)
				assert.Equal(t, slices.Repeat([]int{test.want}, 4), out.Records())
			})
		}
	}
}

func TestALookupWaitsForWhatAWatchedFileGainedWhileTheJobWasDown(t *testing.T) {
	dir := t.TempDir()
	grow := func(name string, from, to, step int) {
		var text []byte
		for n := from; n < to; n += step {
			text = fmt.Appendln(text, n)
		}
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		require.NoError(t, err)
		_, err = f.Write(text)
		require.NoError(t, errors.Join(err, f.Close()))
	}
	run := func(orders int) (found int) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		job, cfg := stream.NewJob("orders"), reprise.DefaultConfig()
		cfg.StateDir, cfg.Parallelism = filepath.Join(dir, "state"), 2
		watch := func(name string) stream.Keyed[int, int] {
			return stream.KeyBy(stream.From(job, name, file.Source[int](filepath.Join(dir, name+".jsonl"), file.Watch(time.Hour))), itself)
		}
		results := make(chan bool, orders)
		table.LeftLookup(watch("orders"), table.From(watch("customers"), "known"), "named", func(_ int, row maybe) bool { return row.OK }).
			To("out", host.Callback(func(_ context.Context, _ string, ok bool) error {
				results <- ok
				return nil
			}))
		execution, err := reprise.Start(ctx, job, cfg)
		require.NoError(t, err)
		defer func() { assert.NoError(t, execution.Close()) }()
		for range orders {
			select {
			case ok := <-results:
				if ok {
					found++
				}
			case <-ctx.Done():
				t.Fatal("an order is still waiting")
			}
		}
		return found
	}
	grow("customers.jsonl", 0, 100, 1)
	grow("orders.jsonl", 0, 100, 50)
	require.Equal(t, 2, run(2))
	grow("customers.jsonl", 100, 50_000, 1)
	grow("orders.jsonl", 100, 50_000, 50)
	assert.Equal(t, 998, run(998))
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
