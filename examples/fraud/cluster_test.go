package main

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClientThatRetriesPaysOnceThroughKillsAndPauses(t *testing.T) {
	c := startCluster(t)
	stop := c.load()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for process := range c.processes {
			c.disturb(process, signal)
		}
	}
	c.disturb(0, syscall.SIGTERM)
	stop()

	approved := map[string][]int64{}
	for number, first := range c.decisions {
		p := paymentOf(number)
		if first.Approved {
			approved[p.Card] = append(approved[p.Card], p.Cents)
		}
		if number%10 == 0 {
			again, err := c.pay(number)
			require.NoError(t, err)
			require.Equal(t, first, again, "payment %d", number)
		}
	}
	require.Len(t, approved, cards)
	for card, want := range approved {
		got, err := ask[[]int64](t.Context(), c, 1, http.MethodGet, "/cards/"+card, "", nil)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, got, card)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, keys := range c.scorings {
		// A process that dies may have asked the scorer, whose answer is then lost with it.
		assert.NotContains(t, keys, "", "%v", p)
		assert.Len(t, keys, 1, "%v was scored as several requests", p)
	}
}

// BenchmarkClientGap measures the longest time without an answer for a client that sends 200
// payments a second to three processes: left alone, and when each in turn is killed or frozen.
func BenchmarkClientGap(b *testing.B) {
	c := startCluster(b)
	defer c.load()()
	gaps := map[string][]time.Duration{}
	for b.Loop() {
		for name, signal := range map[string]syscall.Signal{"calm": 0, "kill": syscall.SIGKILL, "freeze": syscall.SIGSTOP} {
			for process := range c.processes {
				gaps[name] = append(gaps[name], c.disturb(process, signal))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, each := range gaps {
		slices.Sort(each)
		b.ReportMetric(each[len(each)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(slices.Max(each).Seconds()*1000, name+"-longest-ms")
	}
}
