// Package jobs holds the samples. Each finding is announced by a comment on its line.
package jobs

import (
	"context"
	"net/http"
	"time"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

type ctx = stream.Context[int, int]

var (
	numbers stream.Stream[int]
	keyed   stream.Keyed[int, int]
	rows    table.Table[int, int]
)

func everyKindOfStep() {
	stream.Map(numbers, func(int) time.Time { return time.Now() })                  // want `^operator code reads the clock with time.Now; use Context.Now in a stream.Process, or the record's own time \(clock\)$`
	numbers.Filter(func(int) bool { return time.Now().IsZero() })                   // want `time.Now`
	numbers.EventTime(func(int) time.Time { return time.Now() }, 0)                 // want `time.Now`
	stream.KeyBy[int](numbers, func(int) int { return time.Now().Day() })           // want `time.Now`
	stream.OnTimer(func(*ctx, stream.Timer) error { time.Sleep(1); return nil })    // want `time.Sleep; use Context.SetClockTimer`
	stream.Fallback(func(int, error) (int, error) { return time.Now().Day(), nil }) // want `time.Now`
	table.Map(rows, func(_, _ int) int { return time.Now().Day() })                 // want `time.Now`
	agg.Sum(func(int) int { return time.Now().Day() })                              // want `time.Now`

	a := agg.Aggregator[int, int, int]{Add: func(_, _ int) int { return time.Now().Day() }} // want `time.Now`
	a.Result = func(int) int { return time.Now().Day() }                                    // want `time.Now`
}

func notOperatorCode() {
	began := time.Now()
	stream.Map(numbers, func(int) time.Time { return began })

	calls := 0
	ask := func(context.Context, int) (time.Time, error) {
		calls++
		go http.Get("/")
		return time.Now(), nil
	}
	stream.Call(numbers, "ask", ask, stream.Timeout(time.Until(began)))
	logged := stream.NewLoggedCall(ask)
	stream.Process(keyed, "logged", func(c *ctx, n int) error {
		_, err := logged.Do(c, n+c.Now().Day()+c.Rand().IntN(6))
		return err
	}, logged)
	numbers.To("out", host.Callback(func(context.Context, string, int) error { calls++; time.Sleep(1); return nil }))
	stream.From(stream.NewJob("job"), "in", source{})
}

type source struct{}

func (source) Open(context.Context, stream.Instance) (stream.Reader[int], error) {
	_, err := http.Get(time.Now().String())
	return nil, err
}

// Nothing here hands it to Process, but nothing else could call it.
func Callback(c *ctx, _ int) error {
	c.SetTimer(time.Now()) // want `time.Now`
	return nil
}

type tags map[string]bool

func (t tags) AppendReprise(dst []byte) ([]byte, error) {
	for tag := range t { // want `builds a slice in the order of a map`
		dst = append(dst, tag...)
	}
	return dst, nil
}

func handled(service *host.Service[int, int]) (built time.Time) {
	service.Handle(func(requests stream.Stream[int]) stream.Stream[int] {
		built = time.Now()
		return stream.Map(requests, func(int) int { return time.Now().Second() }) // want `time.Now`
	})
	return built
}
