//go:build integration

package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/stream"
)

// A target is a sink, with readers that share no code with it. A place is where the
// target has stored a row.
type target interface {
	create(t *testing.T, r role)
	sink(r role) stream.Sink[row]
	// follow shows rows as they become visible, until the test ends. It may repeat them.
	follow(t *testing.T, r role, see func(place string, found row))
	readAll(t *testing.T, r role) map[string]row
}

var targets = map[string]target{"kafka": kafkaTarget{}, "postgres": postgresTarget{}}

func TestEachRowAppearsOnceAndNeverChanges(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		t.Run(name, func(t *testing.T) { scenario(t, name) })
	}
}

// scenario runs a job in each commit mode, side by side so that they share the slow
// restart of the broker.
func scenario(t *testing.T, target string) {
	kafka := startBroker(t)
	var runs []*run
	for _, commit := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		runs = append(runs, begin(t, role{Broker: loopback(kafka.port), Target: target, Commit: commit}))
	}
	stage := func(name string, fault func(*run)) {
		began := time.Now()
		for _, r := range runs {
			fault(r)
		}
		for _, r := range runs {
			r.catchUp(name)
		}
		t.Logf("%s: %v", name, time.Since(began).Round(time.Millisecond))
	}
	stage("the start", func(*run) {})
	for worker := 1; worker <= workers; worker++ {
		stage("a kill of a worker", func(r *run) { r.restart(worker) })
	}
	for _, r := range runs {
		assert.Positive(t, r.recoveries(), "%s: no kill hit a task", r.Name)
	}
	// After this every worker has tasks again, so the pause hits some.
	stage("a kill of every process", func(r *run) { r.restart(0, 1, 2, 3) })
	stage("a pause of a worker", func(r *run) { r.mark(); r.signal(1, syscall.SIGSTOP) })
	stage("its waking", func(r *run) { r.awaitRecovery(); r.signal(1, syscall.SIGCONT) })
	kill(kafka.process)
	kafka.start()
	stage("a restart of the broker", func(*run) {})
	stage("another kill of every process", func(r *run) { r.restart(0, 1, 2, 3) })
	for _, r := range runs {
		r.stopFeeding()
	}
	for _, r := range runs {
		r.finish()
	}
}

// A run is one job with its input and its reader.
type run struct {
	role
	t           *testing.T
	log         *os.File
	processes   [1 + workers]*process
	stopFeeding func()
	// fed counts the numbers that are on their way to the input.
	fed atomic.Int64
	// marked is the count of recoveries before a fault.
	marked int

	mu   sync.Mutex // guards the rest
	seen map[string]row
	ids  map[int64]string
	// whole counts the ids from 0 that have all been seen.
	whole int64
}

func begin(t *testing.T, of role) *run {
	of.Name = strings.ToLower(of.Target + "_" + string(of.Commit) + "_" + rand.Text()[:8])
	of.Folder, of.Coordinator = t.TempDir(), childtest.Address(t)
	r := &run{role: of, t: t, log: childtest.Log(t, shownLogBytes), seen: make(map[string]row), ids: make(map[int64]string)}
	createTopic(t, r.Broker, r.input())
	targets[r.Target].create(t, r.role)
	targets[r.Target].follow(t, r.role, r.see)
	for i := range r.processes {
		r.start(i)
	}
	r.awaitCoordinator()
	t.Cleanup(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.Logf("%s: %d numbers, %d rows seen", r.Name, r.fed.Load(), len(r.seen))
	})
	r.feed()
	return r
}

func connect(t *testing.T, broker string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100*time.Millisecond), kgo.DisableClientMetrics())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func createTopic(t *testing.T, broker, topic string) {
	admin := kadm.NewClient(connect(t, broker))
	_, err := admin.CreateTopic(t.Context(), workers, 1, nil, topic)
	require.NoError(t, err)
	await(t, "topic "+topic, func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		return err == nil && ends.Error() == nil
	})
}

// feed keeps input coming, so that every fault hits a job at work.
func (r *run) feed() {
	producer := connect(r.t, r.Broker)
	ctx, cancel := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	r.stopFeeding = func() { cancel(); feeding.Wait() }
	r.t.Cleanup(r.stopFeeding)
	feeding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
			for range 10 {
				record := &kgo.Record{Topic: r.input(), Value: strconv.AppendInt(nil, r.fed.Add(1)-1, 10)}
				producer.Produce(context.Background(), record, func(_ *kgo.Record, err error) {
					if err != nil && ctx.Err() == nil {
						r.t.Errorf("%s: feeding: %v", r.Name, err)
					}
				})
			}
		}
	})
}

func (r *run) start(number int) {
	as := r.role
	as.Process = number
	text, err := json.Marshal(as)
	require.NoError(r.t, err)
	command := child.Self()
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+string(text)), r.log
	r.processes[number] = spawn(r.t, command)
}

func (r *run) restart(numbers ...int) {
	var victims []*process
	for _, number := range numbers {
		victims = append(victims, r.processes[number])
	}
	kill(victims...)
	for _, number := range numbers {
		r.start(number)
	}
}

func (r *run) signal(number int, signal syscall.Signal) {
	require.NoError(r.t, r.processes[number].Signal(signal))
}

// recoveries is -1 until the coordinator listens.
func (r *run) recoveries() int {
	text, _ := os.ReadFile(r.recoveriesFile())
	if count, err := strconv.Atoi(string(text)); err == nil {
		return count
	}
	return -1
}

func (r *run) awaitCoordinator() {
	await(r.t, r.Name+" to listen", func() bool { return r.recoveries() >= 0 })
}

func (r *run) mark() { r.marked = r.recoveries() }

func (r *run) awaitRecovery() {
	await(r.t, r.Name+" to recover", func() bool { return r.recoveries() > r.marked })
}

func (r *run) see(place string, found row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before, ok := r.seen[place]; ok && before != found {
		r.t.Errorf("%s: the row at %s was %v, and is now %v", r.Name, place, before, found)
	}
	if other, ok := r.ids[found.ID]; ok && other != place {
		r.t.Errorf("%s: number %d is at %s and at %s", r.Name, found.ID, other, place)
	}
	r.seen[place], r.ids[found.ID] = found, place
	for r.ids[r.whole] != "" {
		r.whole++
	}
}

func (r *run) awaitRows(count int64, after string) {
	await(r.t, r.Name+" to catch up after "+after, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.whole >= count
	})
}

// catchUp waits for the rows of numbers that are yet to be fed.
func (r *run) catchUp(after string) { r.awaitRows(r.fed.Load()+20, after) }

func (r *run) finish() {
	r.awaitRows(r.fed.Load(), "the last number")
	kill(r.processes[:]...)
	final := targets[r.Target].readAll(r.t, r.role)
	r.mu.Lock()
	defer r.mu.Unlock()
	assert.Zero(r.t, int64(len(final))-r.fed.Load(), "%s: rows more than numbers", r.Name)
	for place, first := range r.seen {
		require.Equal(r.t, first, final[place], "%s: the row at %s", r.Name, place)
	}

	type link struct {
		key      int64
		previous string
	}
	next, chained := make(map[link]string), 0
	for _, found := range final {
		next[link{found.Key, found.Previous}] = found.Drawn
	}
	for key := range int64(keys) {
		for drawn := next[link{key, ""}]; drawn != ""; drawn = next[link{key, drawn}] {
			chained++
		}
	}
	assert.Zero(r.t, len(final)-chained, "%s: rows that follow a draw that the output does not show", r.Name)
}

// await has a limit only to turn a hang into a failure.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if t.Failed() || time.Since(began) > 4*time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
