package main

import (
	"context"
	"time"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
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
	Request host.Message[payment]
	// Risk is from 0 to 1, and absent if the scorer did not answer.
	Risk stream.Maybe[float64]
}

const (
	maxRisk           = 0.8
	maxCentsPerMinute = 1000_00
)

// decide asks the scorer about each payment, and then applies each card's limit.
func decide(requests stream.Stream[host.Message[payment]], score func(context.Context, payment) (float64, error)) stream.Stream[host.Message[decision]] {
	// The scorer need not give the same answer twice: a replay takes it from the log.
	ask := func(ctx context.Context, request host.Message[payment]) (scored, error) {
		risk, err := score(ctx, request.Value)
		return scored{request, stream.Maybe[float64]{Value: risk, OK: true}}, err
	}
	giveUp := func(request host.Message[payment], _ error) (scored, error) { return scored{Request: request}, nil }
	risks := stream.Call(requests, "score", ask,
		stream.Concurrency(64), stream.Timeout(2*time.Second), stream.Retries(2, 50*time.Millisecond), stream.Fallback(giveUp))

	recent := stream.NewListState[int64]("recent", stream.TTL(time.Minute))
	judge := func(c *stream.Context[string, host.Message[decision]], s scored) error {
		left := int64(maxCentsPerMinute)
		for cents := range recent.All(c) {
			left -= cents
		}
		var d decision
		switch {
		case !s.Risk.OK:
			d.Reason = "the scorer did not answer"
		case s.Risk.Value > maxRisk:
			d.Reason = "too risky"
		case s.Request.Value.Cents > left:
			d.Reason = "over the card's limit for a minute"
		default:
			d.Approved = true
			recent.Append(c, s.Request.Value.Cents)
			c.Count("approved", 1)
		}
		c.Emit(host.Message[decision]{ID: s.Request.ID, Value: d})
		return nil
	}
	byCard := stream.KeyBy(risks, func(s scored) string { return s.Request.Value.Card })
	return stream.Process(byCard, "judge", judge, recent)
}
