package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/runner"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

const (
	embeddingRun      = 2 * time.Second
	requestsPerSecond = 1000
	guestKeys         = 10_000
)

// BenchmarkEmbedding measures what an engine costs the program around it: the latency of that
// program's HTTP server with the engine absent, idle, at half its top rate, and taking all it can.
// It also compares the job's top rate, beside a quiet host and a busy one, with its lone rate in an
// engine that never yields, and shows what it takes with cpu.share=0.5.
func BenchmarkEmbedding(b *testing.B) {
	if argument, child := statetest.Argument(); child {
		url, result, _ := strings.Cut(argument, " ")
		visit(b, url, result)
		statetest.Linger(b)
		return
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok")
	}))
	defer server.Close()

	delays := map[string][]time.Duration{}
	var lone, quiet, beside, capped, cappedCores float64
	for b.Loop() {
		serve := func(mode string) { delays[mode] = append(delays[mode], serverDelays(b, server.URL)...) }
		rest := func() { time.Sleep(embeddingRun) }
		serve("absent")
		runGuest(b, 0, 1, func() { serve("idle") })
		lone += loneRate(b)
		top, _ := runGuest(b, math.MaxInt32, 1, rest)
		runGuest(b, top/2, 1, func() { serve("half-load") })
		shared, _ := runGuest(b, math.MaxInt32, 1, func() { serve("full-load") })
		half, cores := runGuest(b, math.MaxInt32, 0.5, rest)
		quiet, beside, capped, cappedCores = quiet+top, beside+shared, capped+half, cappedCores+cores
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(lone/float64(b.N), "lone-records/s")
	b.ReportMetric(quiet/lone, "quiet/lone-rate")
	b.ReportMetric(beside/lone, "full-load/lone-rate")
	b.ReportMetric(capped/lone, "capped/lone-rate")
	b.ReportMetric(cappedCores/float64(b.N*runtime.GOMAXPROCS(0)), "capped-share")
	b.ReportMetric(percentile(delays["absent"], 0.99), "absent-p99-ms")
	for _, mode := range []string{"idle", "half-load", "full-load"} {
		b.ReportMetric(percentile(delays[mode], 0.99)/percentile(delays["absent"], 0.99), mode+"/absent-p99")
	}
}

// loneRate goes beneath the public API, which has no way to turn yields off.
func loneRate(b *testing.B) float64 {
	cfg := settings.Settings(guestConfig())
	port, err := runner.OpenPort(cfg)
	require.NoError(b, err)
	lone, err := runner.Start(b.Context(), (*dag.Job)(guestJob("lone", math.MaxInt32)), cfg, port, nil)
	require.NoError(b, err)
	require.Eventually(b, func() bool { return lone.Node.Status().Checkpoints > 0 }, time.Minute, 10*time.Millisecond)
	before, from := lone.Node.Status().Counters[plan.RecordsRead], time.Now()
	time.Sleep(embeddingRun)
	records, took := lone.Node.Status().Counters[plan.RecordsRead]-before, time.Since(from)
	lone.Node.Close(reprise.ErrClosed)
	<-lone.Node.Done()
	require.NoError(b, errors.Join(lone.Release(), port.Close()))
	return float64(records) / took.Seconds()
}

// runGuest returns the records a second and the cores that the process takes while something else goes on.
func runGuest(b *testing.B, rate, share float64, meanwhile func()) (perSecond, cores float64) {
	guest := startGuest(b, rate, share)
	before, from := guest.Status().Records, usageNow()
	meanwhile()
	records, to := guest.Status().Records-before, usageNow()
	require.NoError(b, guest.Close())
	return float64(records) / (to.wall - from.wall).Seconds(), float64(to.cpu-from.cpu) / float64(to.wall-from.wall)
}

// startGuest returns after the first checkpoint.
func startGuest(b *testing.B, rate, share float64) *reprise.Execution {
	cfg := guestConfig()
	cfg.CPUShare = share
	guest := statetest.Start(b, guestJob("guest", rate), cfg)
	statetest.AwaitCheckpoints(b, guest, 1)
	return guest
}

// guestJob counts records by key, on every core.
func guestJob(name string, rate float64) *stream.Job {
	job := stream.NewJob(name)
	keyed := stream.KeyBy(stream.From[int64](job, "numbers", ticker{rate: rate}), func(n int64) int64 { return n % guestKeys })
	counts := stream.Count(keyed.Running().EmitRevisions(), "counts")
	counts.Filter(func(r stream.Result[int64, int64]) bool { return r.Value%1000 == 0 }).
		To("nowhere", file.Sink[stream.Result[int64, int64]](os.DevNull))
	return job
}

func guestConfig() reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Parallelism, cfg.TemporaryState = runtime.GOMAXPROCS(0), true
	return cfg
}

// serverDelays has another process visit the server, so that the visitor's own
// goroutines do not queue behind the engine's.
func serverDelays(b *testing.B, url string) (delays []time.Duration) {
	result := filepath.Join(b.TempDir(), "delays")
	statetest.StartChild(b, url+" "+result).Kill()
	text, err := os.ReadFile(result)
	require.NoError(b, err)
	for field := range strings.FieldsSeq(string(text)) {
		delay, err := time.ParseDuration(field)
		require.NoError(b, err)
		delays = append(delays, delay)
	}
	return delays
}

// visit sends requests on a schedule that waits for no answer, and writes down how long
// each took from when it was due.
func visit(b *testing.B, url, result string) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: requestsPerSecond}}
	get := func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		return response.Body.Close()
	}
	require.NoError(b, get())
	delays := make([]string, int(embeddingRun.Seconds()*requestsPerSecond))
	failures := make([]error, len(delays))
	var requests sync.WaitGroup
	began := time.Now()
	for i := range delays {
		due := began.Add(time.Duration(i) * time.Second / requestsPerSecond)
		time.Sleep(time.Until(due))
		requests.Go(func() {
			failures[i] = get()
			delays[i] = time.Since(due).String()
		})
	}
	requests.Wait()
	for _, err := range failures {
		require.NoError(b, err)
	}
	require.NoError(b, os.WriteFile(result, []byte(strings.Join(delays, " ")), 0o666))
}

// A ticker is a source of so many numbers a second, with a split for each core. At a
// rate of 0 it never has any, like a topic to which nobody writes.
type ticker struct{ rate float64 }

func (t ticker) Open(context.Context, stream.Instance) (stream.Reader[int64], error) { return t, nil }

func (ticker) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for i := range runtime.GOMAXPROCS(0) {
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(i), Slot: i})
	}
	return listing, nil
}

func (t ticker) OpenSplit(_ string, position []byte) (stream.SplitReader[int64], error) {
	next, _ := binary.Varint(position)
	return &ticking{rate: t.rate / float64(runtime.GOMAXPROCS(0)), next: next, began: time.Now()}, nil
}

func (ticker) Close() error { return nil }

type ticking struct {
	rate  float64
	next  int64
	began time.Time
}

func (t *ticking) Read(batch *stream.Batch[int64]) error {
	for due := int64(time.Since(t.began).Seconds() * t.rate); t.next < due && batch.Room() > 0; t.next++ {
		*batch.Add(t.next) = t.next
	}
	if t.rate > 0 {
		batch.RetryAfter(time.Millisecond)
	}
	return nil
}

func (t *ticking) Position(dst []byte) []byte { return binary.AppendVarint(dst, t.next) }
func (*ticking) Place(offset int64) string    { return fmt.Sprint("number ", offset) }
func (*ticking) Close() error                 { return nil }
