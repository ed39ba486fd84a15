package jobs

import (
	"math/rand/v2"
	"time"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers"
	"github.com/reprise-stream/reprise/stream"
)

// measured has the directive at the end of its comment.
//
//reprisevet:ignore clock,random it only feeds a metric
func measured() int { return time.Now().Day() + rand.Int() }

func excusedByItsCaller() int { return time.Now().Day() }

func excusedByOneCaller() int { return time.Now().Day() } // want `time.Now`

func silenced() {
	stream.FlatMap(numbers, func(_ int, emit func(any)) {
		emit(time.Now()) //reprisevet:ignore clock on its line
		emit(time.Now()) // want `time.Now`
		//reprisevet:ignore clock above a statement
		if helpers.Sampled() {
			emit(time.Now())
			emit(rand.Int()) // want `rand.Int`
		}
		emit(measured())
		emit(excusedByItsCaller() + excusedByOneCaller()) //reprisevet:ignore clock at the call
		emit(excusedByOneCaller())

		//reprisevet:ignore clock // want `write //reprisevet:ignore RULE\[,RULE\] REASON`
		emit(time.Now()) // want `time.Now`
		//reprisevet:ignore time a mistyped rule // want `there is no rule "time"; the rules are clock, random, order, goroutine, io, write, view`
		emit(time.Now()) // want `time.Now`
	})
}
