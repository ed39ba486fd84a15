package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/clustertest"
)

func TestMain(m *testing.M) {
	clustertest.Main()
	m.Run()
}

// BenchmarkRollingRestart replaces each of five worker processes after a drain, and then each
// after a SIGKILL, in one job. The sink commits immediately, and a silence is the time between
// two commits of one of its tasks. A replacement's silence is the longest from the signal until
// the new process has its share of tasks; "calm" is as long a time without any,
// before each.
func BenchmarkRollingRestart(b *testing.B) {
	c := clustertest.New(b, clustertest.Options{Workers: 5, Rate: 10_000, Tick: time.Millisecond, Settings: map[string]string{
		"sink.commit": "immediate", "checkpoint.interval": "250ms", "failure.timeout": "30s",
	}})
	c.Start()
	var calm, drains, kills []time.Duration
	replace := func(end func(*clustertest.Worker)) (silences []time.Duration) {
		for i, w := range c.Workers {
			c.TakeSilence()
			c.AwaitStable(c.Workers...)
			c.AwaitStable(c.Workers...)
			calm = append(calm, c.TakeSilence())
			end(w)
			c.AwaitStable(slices.Delete(slices.Clone(c.Workers), i, i+1)...)
			w.Start()
			c.AwaitStable(c.Workers...)
			silences = append(silences, c.TakeSilence())
		}
		return silences
	}
	for b.Loop() {
		recoveries := len(c.Recoveries())
		drains = append(drains, replace((*clustertest.Worker).Drain)...)
		require.Len(b, c.Recoveries(), recoveries, "a drain is no failure")
		kills = append(kills, replace((*clustertest.Worker).Kill)...)
	}
	c.Finish()
	for name, silences := range map[string][]time.Duration{"calm": calm, "drain": drains, "kill": kills} {
		slices.Sort(silences)
		b.ReportMetric(silences[len(silences)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(slices.Max(silences).Seconds()*1000, name+"-longest-ms")
	}
	b.ReportMetric(float64(kills[len(kills)/2])/float64(calm[len(calm)/2]), "kill/calm-median")
	b.ReportMetric(0, "ns/op")
}
