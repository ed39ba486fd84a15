package manual_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

// The manual quotes this file. TestGoBlocksAreQuotations fails if a page and the code differ.

type Payment struct {
	Card  string
	Cents int64
	At    time.Time
}

func Example_job() {
	job := stream.NewJob("large-payments")
	payments := stream.From(job, "payments", file.Source[Payment]("testdata/payments.jsonl"))
	large := payments.Filter(func(p Payment) bool { return p.Cents >= 500 })
	large.To("print", host.Callback(func(_ context.Context, _ string, p Payment) error {
		_, err := fmt.Println(p.Card, "paid", p.Cents)
		return err
	}))
	if err := reprise.Run(context.Background(), job); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ada paid 600
	// ada paid 900
}

//nolint:unparam // Process fixes the signatures of its callbacks.
func Example_process() {
	deadline := stream.NewValueState[time.Time]("deadline")
	postpone := func(c *stream.Context[string, string], p Payment) error {
		if old, found := deadline.Get(c); found {
			c.CancelTimer(old)
		}
		due := p.At.Add(30 * time.Minute)
		deadline.Set(c, due)
		c.SetTimer(due)
		return nil
	}
	report := func(c *stream.Context[string, string], timer stream.Timer) error {
		deadline.Clear(c)
		c.Emit(c.Key() + " is quiet at " + timer.At.Format("15:04"))
		return nil
	}
	noon := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	payments := []Payment{{"ada", 600, noon}, {"ada", 100, noon.Add(10 * time.Minute)}}
	fmt.Println(reprisetest.Run(payments, func(s stream.Stream[Payment]) stream.Stream[string] {
		dated := s.EventTime(func(p Payment) time.Time { return p.At }, 0)
		byCard := stream.KeyBy(dated, func(p Payment) string { return p.Card })
		return stream.Process(byCard, "quiet", postpone, deadline, stream.OnTimer(report))
	}))
	// Output: [ada is quiet at 12:40] <nil>
}

func Example_call() {
	bankOf := func(_ context.Context, card string) (string, error) {
		if card != "ada" {
			return "", errors.New("the directory does not answer")
		}
		return "First Bank", nil
	}
	unknown := func(card string, _ error) (string, error) { return "no bank for " + card, nil }
	fmt.Println(reprisetest.Run([]string{"ada", "eve"}, func(cards stream.Stream[string]) stream.Stream[string] {
		return stream.Call(cards, "bank", bankOf, stream.Retries(3, time.Second), stream.Fallback(unknown))
	}))
	// Output: [First Bank no bank for eve] <nil>
}

func Example_time() {
	at := func(minute, second int) time.Time { return time.Date(2025, 3, 1, 10, minute, second, 0, time.UTC) }
	payments := []Payment{{"ada", 600, at(0, 10)}, {"ada", 900, at(1, 2)}, {"ada", 100, at(0, 58)}}

	totals, _ := reprisetest.Run(payments, func(s stream.Stream[Payment]) stream.Stream[stream.Result[string, int64]] {
		dated := s.EventTime(func(p Payment) time.Time { return p.At }, 5*time.Second)
		minutes := stream.KeyBy(dated, func(p Payment) string { return p.Card }).Window(stream.Tumbling(time.Minute))
		return stream.Aggregate(minutes, "total", agg.Sum(func(p Payment) int64 { return p.Cents }))
	})
	for _, total := range totals {
		fmt.Println(total.Key, total.Start.Format("15:04"), total.Value)
	}
	// Output:
	// ada 10:00 700
	// ada 10:01 900
}

func Example_table() {
	type Account struct {
		ID, Branch string
		Cents      int64
	}
	updates := []Account{{"ada", "Lisbon", 500}, {"bob", "Lisbon", 200}, {"ada", "Lisbon", 100}}

	changes, _ := reprisetest.Run(updates, func(s stream.Stream[Account]) stream.Stream[table.Change[string, int64]] {
		accounts := table.From(stream.KeyBy(s, func(a Account) string { return a.ID }), "accounts")
		branchOf := func(_ string, a Account) string { return a.Branch }
		return table.Aggregate(accounts, "deposits", branchOf, agg.Sum(func(a Account) int64 { return a.Cents })).Changes()
	})
	fmt.Println(changes)
	// Output: [{Lisbon 500 false} {Lisbon 700 false} {Lisbon 300 false}]
}

func Example_types() {
	type Order struct {
		Card  string
		Total int64    `reprise:"Sum"`       // stored under its former name
		Tips  [2]int64 `reprise:",omitzero"` // one byte while it is the zero value
		Cache []byte   `reprise:"-"`         // not stored, and nil after decoding
	}
	orders := []Order{{Card: "ada", Total: 600, Cache: []byte("x")}}
	fmt.Println(reprisetest.Run(orders, func(s stream.Stream[Order]) stream.Stream[Order] { return s.Rebalance() }))
	// Output: [{ada 600 [0 0] []}] <nil>
}

type Money struct{ cents int64 }

func (m Money) AppendReprise(dst []byte) ([]byte, error) {
	return binary.AppendVarint(dst, m.cents), nil
}

func (m *Money) UnmarshalReprise(src []byte) error {
	cents, n := binary.Varint(src)
	if n <= 0 {
		return errors.New("not an amount")
	}
	m.cents = cents
	return nil
}

func TestMoneyIsStoredByItsOwnMethods(t *testing.T) {
	amounts := []Money{{cents: -7}, {cents: 1 << 40}}
	got, err := reprisetest.Run(amounts, stream.Stream[Money].Rebalance)
	assert.NoError(t, err)
	assert.Equal(t, amounts, got)
}

func TestAGuestIsGreetedOnce(t *testing.T) {
	d := reprisetest.New(t)
	in, out := reprisetest.NewInput[string](d), reprisetest.NewOutput[string](d)
	job := stream.NewJob("greetings")
	guests := stream.KeyBy(stream.From(job, "guests", in), strings.ToLower)
	stream.Deduplicate(guests, "first-visit", stream.TTL(time.Hour)).To("greet", out)
	d.Start(job)

	in.Send("ada", "bob")
	d.Crash()
	in.Send("Ada")
	assert.Equal(t, []string{"ada", "bob"}, out.Take())

	d.Advance(2 * time.Hour)
	in.Send("Ada")
	assert.Equal(t, []string{"Ada"}, out.Take())
}

func Example_configuration() {
	cfg := reprise.DefaultConfig()
	cfg.StateDir = "/var/lib/card-risk"
	fmt.Println(cfg.Set("checkpoint.interval", "250ms"), cfg.CheckpointInterval)

	cfg.Workers = 3
	fmt.Println(cfg.Validate())
	// Output:
	// <nil> 250ms
	// cluster.workers: more than one worker needs cluster.listen
}

func TestStateOutlastsItsExecution(t *testing.T) {
	cfg := reprise.DefaultConfig()
	cfg.StateDir = t.TempDir()
	for want := range int64(2) {
		job := stream.NewJob("tickets")
		tickets := host.NewService[string, int64](job, "tickets")
		byQueue := stream.KeyBy(tickets.Requests(), func(m host.Message[string]) string { return m.Value })
		next := stream.NewValueState[int64]("next")
		tickets.Reply(stream.Process(byQueue, "draw", func(c *stream.Context[string, host.Message[int64]], m host.Message[string]) error {
			number := next.Edit(c)
			c.Emit(host.Message[int64]{ID: m.ID, Value: *number})
			*number++
			return nil
		}, next))

		execution, err := reprise.Start(t.Context(), job, cfg)
		require.NoError(t, err)
		ticket, err := tickets.Call(t.Context(), "bakery")
		require.NoError(t, errors.Join(err, execution.Close()))
		assert.Equal(t, want, ticket)
	}
}

func Example_output() {
	ctx, job := context.Background(), stream.NewJob("alerts")
	alerts, shown := host.NewInput[string](job, "alerts"), make(chan string, 1)
	alerts.Stream().To("show", host.Callback(func(_ context.Context, _, alert string) error {
		shown <- alert
		return nil
	})).CommitImmediately()

	cfg := reprise.DefaultConfig()
	cfg.CheckpointInterval, cfg.TemporaryState = time.Hour, true
	execution, err := reprise.Start(ctx, job, cfg)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(alerts.Push(ctx, "card stolen"), <-shown, execution.Close())
	// Output: <nil> card stolen <nil>
}

func Example_guarantees() {
	_, err := reprisetest.Run([]string{"ada"}, func(guests stream.Stream[string]) stream.Stream[uint64] {
		return stream.Map(guests, func(string) uint64 { return rand.Uint64() }) // should be Context.Rand
	})
	fmt.Println("diverged:", errors.As(err, new(*replay.DivergedError)))
	// Output: diverged: true
}
