package main

import (
	"context"
	"time"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

type payment struct {
	Card  string `json:"card"`
	Cents int64  `json:"cents"`
}

type decision struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason,omitempty"`
}

type scored struct {
	payment
	// Risk is from 0 to 1, and absent if the scorer did not answer.
	Risk stream.Maybe[float64]
}

const (
	maxRisk           = 0.8
	maxCentsPerMinute = 1000_00
)

// A service is the job, and the ways into it.
type service struct {
	job      *stream.Job
	payments *host.Service[payment, decision]
	// approved has the amounts that a card has paid in the last day.
	approved *table.View[string, []int64]
}

func newService(score func(context.Context, payment) (float64, error)) service {
	s := service{job: stream.NewJob("fraud")}
	s.payments = host.NewService[payment, decision](s.job, "payments", host.RememberFor(24*time.Hour))
	s.payments.Handle(func(payments stream.Stream[payment]) (decisions stream.Stream[decision]) {
		decisions, s.approved = judge(assess(payments, score))
		return decisions
	})
	return s
}

// assess asks the scorer, which need not give the same answer twice: a replay takes it from the log.
func assess(payments stream.Stream[payment], score func(context.Context, payment) (float64, error)) stream.Stream[scored] {
	ask := func(ctx context.Context, p payment) (scored, error) {
		risk, err := score(ctx, p)
		return scored{p, stream.Maybe[float64]{Value: risk, OK: true}}, err
	}
	giveUp := func(p payment, _ error) (scored, error) { return scored{payment: p}, nil }
	return stream.Call(payments, "score", ask, stream.Concurrency(64), stream.Unordered(),
		stream.Timeout(2*time.Second), stream.Retries(2, 50*time.Millisecond), stream.Fallback(giveUp))
}

// judge applies each card's limit.
func judge(payments stream.Stream[scored]) (stream.Stream[decision], *table.View[string, []int64]) {
	spent := stream.NewSlidingState("spent", time.Minute, agg.Sum(func(cents int64) int64 { return cents }))
	approved := stream.NewListState[int64]("approved", stream.TTL(24*time.Hour))
	byCard := stream.KeyBy(payments, func(p scored) string { return p.Card })
	decisions := stream.Process(byCard, "judge", func(c *stream.Context[string, decision], p scored) error {
		switch {
		case !p.Risk.OK:
			c.Emit(decision{Reason: "the scorer did not answer"})
		case p.Risk.Value > maxRisk:
			c.Emit(decision{Reason: "too risky"})
		case p.Cents > maxCentsPerMinute-spent.Get(c):
			c.Emit(decision{Reason: "over the card's limit for a minute"})
		default:
			spent.Add(c, p.Cents)
			approved.Append(c, p.Cents)
			c.Count("approved", 1)
			c.Emit(decision{Approved: true})
		}
		return nil
	}, spent, approved)
	return decisions, table.ViewList[string](decisions, approved)
}
