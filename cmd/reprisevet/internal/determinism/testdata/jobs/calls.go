package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers"
	"github.com/reprise-stream/reprise/stream"
)

func even(n int) bool { return n == 0 || odd(n-1) }
func odd(n int) bool  { return n != time.Now().Day() && even(n-1) } // want `time.Now`

func identity[T any](v T) T { time.Sleep(1); return v } // want `time.Sleep`

func byAge(a, b time.Time) int { return cmp.Compare(time.Since(a), b.Sub(a)) } // want `time.Since`

func apply(n int, fn func(int) int) int { return fn(n) }

type clock interface{ now() time.Time }

type wallClock struct{}

func (wallClock) now() time.Time { return time.Now() } // want `time.Now`

type stamper struct {
	clock clock
	today func() time.Time
}

func newStamper(today func() time.Time) *stamper { return &stamper{wallClock{}, today} }

func (s *stamper) stamp(int) time.Duration { return s.clock.now().Sub(s.today()) }

func withinThePackage() {
	numbers.Filter(even)
	numbers.Filter(odd)
	stream.Map(numbers, identity[int])
	stream.Map(numbers, func(int) []time.Time { return slices.SortedFunc(nil, byAge) })
	stream.Map(numbers, newStamper(time.Now).stamp) // want `time.Now`

	day := func(int) int { return time.Now().Day() } // want `time.Now`
	stream.Map(numbers, func(n int) int { return day(n) })

	steps := map[string]func(int) int{"hour": func(int) int { return time.Now().Hour() }} // want `time.Now`
	steps["year"] = func(int) int { return time.Now().Year() }                            // want `time.Now`
	for _, step := range steps {
		stream.Map(numbers, step)
	}

	// What others pass to a helper is not held against the job.
	apply(1, func(int) int { return time.Now().Day() })
	stream.Map(numbers, func(n int) int { return apply(n, helpers.Double) })
}

func acrossPackages() {
	stream.Map(numbers, helpers.Stamped)                              // want `time.Now, by way of helpers.Stamped > deep.Stamp; use`
	stream.Map(numbers, func(int) time.Time { return helpers.Now() }) // want `time.Now, by way of helpers.Now`
	stream.Map(numbers, helpers.Numbering())                          // want `writes to the captured variable n, by way of helpers.Numbering`
	stream.Map(numbers, helpers.Scaled())
	stream.Map(numbers, func(n int) int { return helpers.Numbering()(n) })
	helpers.Twice(numbers, func(int) int { return time.Now().Day() })                 // want `time.Now`
	helpers.Stage{Keep: func(int) bool { return time.Now().IsZero() }}.Apply(numbers) // want `time.Now`

	meter := helpers.NewMeter()
	stream.Map(numbers, func(int) int64 { return meter.Read() }) // want `by way of deep.Meter.Read`
	stream.Map(numbers, func(int) int { return meter.Tick() })   // want `writes to the captured variable meter`
	stream.Map(numbers, func(int) int { return helpers.NewMeter().Tick() })
}
