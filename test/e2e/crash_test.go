//go:build integration

package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/stream"
)

// Many lanes commit without a pause, so that a kill finds transactions at every stage.
// Those of half the lanes time out while the broker is down; the others can wait.
func TestABrokerCrashInAnyStageOfATransactionLosesAndRepeatsNothing(t *testing.T) {
	const lanes, rowsPerTranche = 24, 2 * workers
	broker, log := startBroker(t), childtest.Log(t, shownLogBytes)
	r := role{Broker: loopback(broker.port), Name: "crash"}
	kafkaTarget{}.create(t, r)
	open := func(options ...kafka.Option) stream.Appender[row] {
		key := func(r row) string { return fmt.Sprint(r.ID) }
		writer, err := kafka.SinkOf([]string{r.Broker}, r.Name, kafka.Keyed(key, kafka.Text(), kafka.JSON[row]()), options...).
			Open(t.Context(), stream.Instance{Logger: slog.New(slog.NewTextHandler(log, nil))})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, writer.Close()) })
		return writer.(stream.Appender[row])
	}

	var written [lanes]atomic.Uint64
	var enough atomic.Bool
	var writing sync.WaitGroup
	write := func(lane int, appender stream.Appender[row]) error {
		name := fmt.Sprint("lane", lane)
		mark, err := appender.Claim(name)
		if err == nil {
			assert.GreaterOrEqual(t, mark.Position, written[lane].Load(), "%s has lost a commit", name)
		}
		for err == nil {
			written[lane].Store(mark.Position)
			if enough.Load() {
				return nil
			}
			tranche := stream.Tranche{Lane: name, Previous: mark, Mark: stream.Mark{Position: mark.Position + rowsPerTranche}}
			for id := mark.Position; id < tranche.Mark.Position; id++ {
				record, _ := appender.Encode(nil, &row{ID: int64(id), Key: int64(lane)}, time.Time{})
				tranche.Records = append(tranche.Records, record)
			}
			mark, err = tranche.Mark, appender.Append(tranche)
		}
		return err
	}
	var appenders []stream.Appender[row]
	for lane := range lanes {
		if lane%2 == 0 {
			appenders = append(appenders, open(kafka.TransactionTimeout(3*time.Second)))
		} else {
			appenders = append(appenders, open(kafka.TransactionTimeout(10*time.Minute), kafka.Patience(10*time.Minute)))
		}
	}
	for lane, appender := range appenders {
		writing.Go(func() {
			for err := write(lane, appender); err != nil && t.Context().Err() == nil; err = write(lane, appender) {
				_, _ = fmt.Fprintln(log, "lane", lane, "starts again:", err)
			}
		})
	}
	t.Cleanup(writing.Wait)
	awaitProgress := func() {
		var goals [lanes]uint64
		for lane := range lanes {
			goals[lane] = written[lane].Load() + 4*rowsPerTranche
		}
		for lane, goal := range goals {
			await(t, fmt.Sprint("lane ", lane), func() bool { return written[lane].Load() >= goal })
		}
	}
	awaitProgress()
	kill(broker.process)
	broker.start()
	awaitProgress()
	enough.Store(true)
	writing.Wait()

	seen := make(map[row]int)
	for _, found := range (kafkaTarget{}).readAll(t, r) {
		seen[found]++
	}
	for lane := range lanes {
		for id := range written[lane].Load() {
			want := row{ID: int64(id), Key: int64(lane)}
			require.Equal(t, 1, seen[want], "copies of %+v", want)
			delete(seen, want)
		}
	}
	assert.Empty(t, seen, "rows of transactions that no mark covers")

	// Whether the broker skips markers depends on the order in which its partitions come back.
	text, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	t.Logf("markers that the sink made up for: %d commits, %d aborts",
		strings.Count(string(text), "outcome=committed"), strings.Count(string(text), "outcome=aborted"))
}
