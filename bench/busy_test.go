package bench

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/clustertest"
)

// BenchmarkBusyMachine counts the workers that are evicted though they are alive, while four
// times as many threads as there are cores do nothing but compute. Each round takes a minute.
func BenchmarkBusyMachine(b *testing.B) {
	c := clustertest.New(b, clustertest.Options{Workers: 3, Rate: 200})
	c.Start()
	threads := 4 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads + runtime.NumCPU()))
	var calm atomic.Bool
	var busy sync.WaitGroup
	for range threads {
		busy.Go(func() {
			for spinning := true; spinning; {
				spinning = !calm.Load()
			}
		})
	}
	before := c.Status().Term
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	calm.Store(true)
	busy.Wait()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(c.Recoveries())), "recoveries")
	b.ReportMetric(float64(c.Status().Term-before), "takeovers")
	b.ReportMetric(c.TakeSilence().Seconds()*1000, "longest-silence-ms")
	c.Finish()
}
