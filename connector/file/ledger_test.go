package file

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/stream"
)

const (
	testLane    = "job/sink/run-1/0"
	laneRecords = 6
)

// A history is the incarnations of one task, which write the numbers below laneRecords
// into two partitions, and a consumer that looks between any two disk operations.
type history struct {
	*testing.T
	*memory
	what string
	// takes says that the consumer removes what it has read.
	takes        bool
	seen         map[string]string
	acknowledged uint64
}

func (h *history) require(holds bool, format string, args ...any) {
	if !holds {
		h.Fatalf("%s: %s", h.what, fmt.Sprintf(format, args...))
	}
}

func (h *history) consume() {
	for path, file := range h.visible {
		if !strings.HasSuffix(path, ".jsonl") {
			continue
		}
		text, known := h.seen[path]
		h.require(!known || !h.takes && text == string(file.data), "%s has changed or come back", path)
		h.require(file.synced == len(file.data) && strings.HasSuffix(string(file.data), "\n"), "%s is not whole", path)
		h.seen[path] = string(file.data)
		if h.takes {
			delete(h.visible, path)
		}
	}
}

// requireSeen requires the numbers below n, each once, and in order within a partition.
func (h *history) requireSeen(n uint64) {
	h.consume()
	var got, want string
	for _, path := range slices.Sorted(maps.Keys(h.seen)) {
		got += h.seen[path]
	}
	for parity := range uint64(2) {
		for i := parity; i < n; i += 2 {
			want += fmt.Sprintln(i)
		}
	}
	h.require(got == want, "the consumer has seen %q, not %q", got, want)
}

// run writes up to a position, in tranches whose size is the incarnation's own. Ahead of
// the disk operation of that number it calls interrupt. It reports whether it got that far.
func (h *history) run(incarnation, until uint64, operation int, interrupt func() (die bool)) (interrupted bool, err error) {
	sink := Sink[uint64]("/out", CommitGap(0)).PartitionBy("odd", func(n uint64) string { return strconv.FormatUint(n%2, 10) })
	sink.disk = &process{memory: h.memory, before: func() bool {
		h.consume()
		operation--
		if operation != -1 {
			return false
		}
		interrupted = true
		return interrupt()
	}}
	writer, err := sink.Open(h.Context(), stream.Instance{Parallelism: 1, Incarnation: incarnation, Immediate: true})
	if err != nil {
		return interrupted, err
	}
	a := writer.(stream.Appender[uint64])
	mark, err := a.Claim(testLane)
	if err == nil && !interrupted {
		h.require(mark.Position >= h.acknowledged, "the mark is %d, but %d records were acknowledged", mark.Position, h.acknowledged)
		h.requireSeen(mark.Position)
	}
	for err == nil && mark.Position < until {
		t := stream.Tranche{Lane: testLane, Previous: mark}
		mark = stream.Mark{Incarnation: incarnation, Position: min(mark.Position+1+incarnation%3, until)}
		for n := t.Previous.Position; n < mark.Position; n++ {
			record, _ := a.Encode(nil, &n, time.Time{})
			t.Records = append(t.Records, record)
		}
		t.Mark = mark
		if err = a.Append(t); err == nil {
			h.acknowledged = max(h.acknowledged, mark.Position)
		}
	}
	_ = a.Close() // It fails if the process is dead.
	return interrupted, err
}

func (h *history) finish(incarnation uint64) {
	_, err := h.run(incarnation, laneRecords, -1, nil)
	require.NoError(h, err, h.what)
	h.requireSeen(laneRecords)
	var kept []string
	for path := range h.visible {
		if strings.Contains(path, lanesName) {
			kept = append(kept, filepath.Ext(path))
		}
	}
	require.ElementsMatch(h, []string{"", headSuffix, entrySuffix}, kept, h.what)
	for path := range h.seen {
		h.require(h.takes || h.durable[path] != nil, "%s is not durable", path)
	}
}

// everyPair plays a story for each two numbers of disk operations that it reaches.
func everyPair(t *testing.T, takes bool, story func(h *history, first, second int) (firstReached, secondReached bool)) {
	stories := 0
	for first, more := 0, true; more; first++ {
		for second, again := 0, true; again; second++ {
			h := &history{T: t, memory: newMemory(), takes: takes, seen: map[string]string{}, what: fmt.Sprintf("operations %d and %d", first, second)}
			more, again = story(h, first, second)
			h.finish(3)
			stories++
		}
	}
	require.Greater(t, stories, 300)
}

func die() bool { return true }

func TestALaneSurvivesCrashesBetweenAnyDiskOperations(t *testing.T) {
	everyPair(t, true, func(h *history, first, second int) (firstReached, secondReached bool) {
		firstReached, _ = h.run(1, 4, first, die)
		secondReached, _ = h.run(2, 3, second, die)
		return firstReached, secondReached
	})
}

func TestALaneSurvivesAPowerCutBetweenAnyDiskOperations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	everyPair(t, false, func(h *history, first, second int) (firstReached, secondReached bool) {
		firstReached, _ = h.run(1, 4, first, die)
		if random.IntN(2) == 0 {
			h.cutPower(random)
		}
		secondReached, _ = h.run(2, 3, second, die)
		h.cutPower(random)
		return firstReached, secondReached
	})
}

// The successor runs, wholly or in part, while its predecessor is paused.
func TestAPredecessorMayPauseBetweenAnyDiskOperations(t *testing.T) {
	everyPair(t, true, func(h *history, first, second int) (firstReached, secondReached bool) {
		firstReached, _ = h.run(1, 4, first, func() bool {
			var err error
			secondReached, err = h.run(2, 3, second, die)
			h.require(secondReached || err == nil, "the successor fails: %v", err)
			return false
		})
		return firstReached, secondReached
	})
}

// The predecessor claims and writes while its successor is paused.
func TestAClaimMayRaceWithAPredecessor(t *testing.T) {
	everyPair(t, true, func(h *history, first, second int) (firstReached, secondReached bool) {
		_, err := h.run(1, 2, -1, nil)
		require.NoError(h, err)
		firstReached, err = h.run(2, 5, first, func() bool {
			secondReached, _ = h.run(1, 4, second, die)
			return false
		})
		require.NoError(h, err, "%s: the successor always wins", h.what)
		return firstReached, secondReached
	})
}
