package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
)

// BenchmarkIdleJobs measures a process that holds 100 jobs without input, over what it took before.
func BenchmarkIdleJobs(b *testing.B) {
	const jobs, rest = 100, 10 * time.Second
	debug.FreeOSMemory()
	before := residentBytes(b)
	engine, err := reprise.Open(guestConfig())
	require.NoError(b, err)
	for i := range jobs {
		_, err := engine.Start(b.Context(), guestJob(fmt.Sprint("idle", i), 0), guestConfig())
		require.NoError(b, err)
	}
	for _, job := range engine.Jobs() {
		statetest.Await(b, job, func() bool { return job.Status().Checkpoints >= 3 })
	}

	var spent usage
	written := writtenBytes(b)
	for b.Loop() {
		from := usageNow()
		time.Sleep(rest)
		spent.add(from, usageNow())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spent.cpu.Seconds()/spent.wall.Seconds(), "cores")
	b.ReportMetric(float64(writtenBytes(b)-written)/spent.wall.Seconds(), "written-B/s")
	b.ReportMetric(float64(residentBytes(b)-before)/1e6, "resident-MB")
	require.NoError(b, engine.Close())
}

func residentBytes(b *testing.B) int64 {
	bytes, err := child.MemoryBytes(os.Getpid(), "VmRSS")
	require.NoError(b, err)
	return bytes
}

// writtenBytes counts what the process has caused to be written to disks.
func writtenBytes(b *testing.B) int64 {
	const blockBytes = 512
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return used.Oublock * blockBytes
}
