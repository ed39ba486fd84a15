package bench

import (
	"context"
	"encoding/binary"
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
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

const (
	embeddingRun      = 2 * time.Second
	requestsPerSecond = 1000
	guestKeys         = 10_000
)

// BenchmarkEmbedding measures what an engine costs the program around it: the latency
// of that program's HTTP server with the engine absent, idle and at half its top rate,
// and the processor time of a process that does nothing but hold an idle engine.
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

	modes := [...]string{"absent", "idle", "half-load"}
	var delays [len(modes)][]time.Duration
	var absent, idle usage
	var rate float64
	for b.Loop() {
		rate = guestTopRate(b) / 2
		restWhile(&absent)
		delays[0] = append(delays[0], serverDelays(b, server.URL)...)

		guest := startGuest(b, 0)
		restWhile(&idle)
		delays[1] = append(delays[1], serverDelays(b, server.URL)...)
		require.NoError(b, guest.Close())

		guest = startGuest(b, rate)
		delays[2] = append(delays[2], serverDelays(b, server.URL)...)
		require.NoError(b, guest.Close())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "half-load-records/s")
	b.ReportMetric(100*absent.cpu.Seconds()/absent.wall.Seconds(), "absent-%core")
	b.ReportMetric(100*idle.cpu.Seconds()/idle.wall.Seconds(), "idle-%core")
	for i, mode := range modes {
		b.ReportMetric(percentile(delays[i], 0.5), mode+"-p50-ms")
		b.ReportMetric(percentile(delays[i], 0.99), mode+"-p99-ms")
	}
}

// restWhile adds what the process spends while the benchmark does nothing.
func restWhile(spent *usage) {
	runtime.GC() // or the garbage of what came before would count
	from := usageNow()
	time.Sleep(embeddingRun)
	spent.add(from, usageNow())
}

// startGuest starts a job with the default settings, which counts records by key on
// every core. It returns after the first checkpoint.
func startGuest(b *testing.B, rate float64) *reprise.Execution {
	job := stream.NewJob("guest")
	keyed := stream.KeyBy(stream.From[int64](job, "numbers", ticker{rate: rate}), func(n int64) int64 { return n % guestKeys })
	counts := stream.Count(keyed.Running().EmitRevisions(), "counts")
	counts.Filter(func(r stream.Result[int64, int64]) bool { return r.Value%1000 == 0 }).
		To("nowhere", file.Sink[stream.Result[int64, int64]](os.DevNull))
	cfg := reprise.DefaultConfig()
	cfg.Parallelism = runtime.GOMAXPROCS(0)
	cfg.TemporaryState = true
	guest := statetest.Start(b, job, cfg)
	statetest.AwaitCheckpoints(b, guest, 1)
	return guest
}

func guestTopRate(b *testing.B) float64 {
	guest := startGuest(b, math.MaxInt32)
	before, began := guest.Status().Records, time.Now()
	time.Sleep(embeddingRun / 2)
	rate := float64(guest.Status().Records-before) / time.Since(began).Seconds()
	require.NoError(b, guest.Close())
	return rate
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
