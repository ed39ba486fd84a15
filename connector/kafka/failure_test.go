package kafka_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/internal/operator/source"
	"github.com/reprise-stream/reprise/stream"
)

// afterFirstMark spares the transaction with which the only lane begins.
func afterFirstMark(c *cluster) func(kmsg.Request) bool {
	var commits atomic.Int64
	c.fake.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
		commits.Add(1)
		return nil, nil, false
	})
	return func(request kmsg.Request) bool {
		return commits.Load() > 1 || commits.Load() == 1 && kmsg.Key(request.Key()) != kmsg.EndTxn
	}
}

func TestFailedCommitsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	endTxn, produce := []kmsg.Key{kmsg.EndTxn}, []kmsg.Key{kmsg.Produce}
	faults := map[string]kfake.Fault{
		"a commit is fenced":              {Keys: endTxn, Err: kerr.ProducerFenced},
		"a commit's outcome is unknown":   {Keys: endTxn, Err: kerr.UnknownServerError},
		"a commit is done but times out":  {Keys: endTxn, Err: kerr.RequestTimedOut},
		"a write is done but times out":   {Keys: produce, Err: kerr.RequestTimedOut, Count: 2},
		"the mark is refused":             {Keys: produce, Topic: "reprise-marks", Err: kerr.InvalidProducerEpoch},
		"one partition is refused":        {Keys: produce, Topic: "out", Partitions: []int32{1}, Err: kerr.UnknownProducerID},
		"the coordinator is slow to load": {Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.CoordinatorLoadInProgress, Count: 5},
	}
	for name, fault := range faults {
		for commit, versions := range map[reprise.SinkCommit]*kversion.Versions{
			reprise.CommitAtCheckpoints: kversion.V3_7_0(), // with the older protocol of transactions
			reprise.CommitImmediately:   kversion.Stable(),
		} {
			t.Run(name+"/"+string(commit), func(t *testing.T) {
				t.Parallel()
				c, cfg := newFake(t, kfake.MaxVersions(versions)), settings(t)
				c.fill(c.named("in", 1), 0, 0, 50)
				sink := kafka.SinkOf(c.brokers, c.named("out", 3), kafka.Keyed(strconv.Itoa, kafka.Text(), kafka.JSON[int]()))
				fault := fault
				if fault.Keys[0] != kmsg.InitProducerID {
					fault.When = afterFirstMark(c)
				}
				struck := c.fake.Fault(fault)
				cfg.SinkCommit, cfg.Parallelism = commit, 1
				require.NoError(t, start(t, copyJob(kafka.Source[int](c.brokers, "in", kafka.Bounded()), sink), cfg).Wait())
				assert.Positive(t, struck.Hits())
				c.awaitValues("out", numbers(0, 50))
			})
		}
	}
}

func TestAJobThatDiesWithinATransactionIsDownPastItsTimeout(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t), settings(t)
	c.fill(c.named("in", 1), 0, 0, 20)
	cfg.Parallelism = 1
	sink := kafka.Sink[int](c.brokers, c.named("out", 1), kafka.TransactionTimeout(time.Second))
	job := func() *stream.Job { return copyJob(kafka.Source[int](c.brokers, "in", kafka.Bounded()), sink) }
	stuck := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ConcurrentTransactions, Count: -1, When: afterFirstMark(c)})
	engine := start(t, job(), cfg)
	await(t, func() bool { return stuck.Hits() > 0 })
	require.NoError(t, engine.Close())
	await(t, func() bool { return c.fake.PartitionInfo("out", 0).LastStableOffset > 0 })
	require.Empty(t, c.values("out"), "Kafka has aborted the transaction")

	stuck.Remove()
	require.NoError(t, start(t, job(), cfg).Wait())
	c.awaitValues("out", numbers(0, 20))
}

func TestATransactionTakesTwoRequests(t *testing.T) {
	t.Parallel()
	c := newFake(t, kfake.NumBrokers(1))
	appender := openAppender(c, c.topic(4))
	mark, err := appender.Claim("lane")
	require.NoError(t, err)
	write := func(times int) {
		for n := range times {
			next := tranche(t, appender, "lane", mark, n)
			require.NoError(t, appender.Append(next))
			mark = next.Mark
		}
	}
	write(2)
	var requests atomic.Int64
	c.fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if kmsg.Key(request.Key()) != kmsg.Metadata { // The client refreshes that on the side.
			requests.Add(1)
		}
		return nil, nil, false
	})
	write(10)
	assert.EqualValues(t, 20, requests.Load())
}

func TestAMarkOutlastsCompaction(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	appender := openAppender(c, c.topic(1))
	mark, err := appender.Claim("lane")
	require.NoError(t, err)
	for n := range 4 {
		next := tranche(t, appender, "lane", mark, n)
		require.NoError(t, appender.Append(next))
		mark = next.Mark
	}
	c.begin("reprise/lane/0", &kgo.Record{Topic: "reprise-marks", Key: []byte("lane"), Value: []byte("x")})(kgo.TryAbort)
	c.fill("reprise-marks", 0, 0, 1)
	c.fake.Compact()
	found, err := appender.Claim("lane")
	require.NoError(t, err)
	assert.Equal(t, mark, found)
}

func TestLeadersMoveAndBrokersStumbleWithoutARestart(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t), settings(t)
	from, to := c.topic(4), c.topic(4)
	cfg.RestartLimit, cfg.SinkCommit = 0, reprise.CommitImmediately
	engine := start(t, copyJob(kafka.Source[int](c.brokers, from), kafka.Sink[int](c.brokers, to)), cfg)
	for round := range 4 {
		clusterAt(t, c.brokers).fill(from, int32(round), 10*round, 10*round+10)
		c.awaitValues(to, numbers(0, 10*round+10))
		c.fake.ShufflePartitionLeaders()
		c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: from, Err: kerr.KafkaStorageError, Count: 3})
	}
	assert.Empty(t, engine.Status().Recoveries)
}

func TestAnOutageOverTheLimitFailsTheTask(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t), settings(t)
	c.fill(c.named("in", 1), 0, 0, 1)
	cfg.RestartLimit = 0
	job, out := collect(kafka.Source[int](c.brokers, "in", kafka.Patience(100*time.Millisecond)))
	engine := start(t, job, cfg)
	out.await(t, 1)
	c.fake.Close()
	assert.ErrorContains(t, engine.Wait(), "which has lasted for 100ms at "+c.brokers[0])
}

func TestAReplayNoticesCompaction(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t), settings(t)
	require.NoError(t, c.fake.CreateTopic("in", 1, map[string]string{"cleanup.policy": "compact"}))
	for _, values := range [][]int{{1, 2}, {1}, {3}} {
		c.put(recordsOf("in", 0, values)...)
	}
	cfg.SinkCommit, cfg.CheckpointInterval, cfg.Parallelism = reprise.CommitImmediately, time.Hour, 1
	sink := host.Callback(func(_ context.Context, _ string, n int) error {
		if n < 3 {
			return nil
		}
		c.fake.Compact()
		return errors.New("the task must replay")
	})
	err := start(t, copyJob(kafka.Source[int](c.brokers, "in", kafka.Patience(100*time.Millisecond)), sink), cfg).Wait()
	assert.ErrorContains(t, err, "has changed")
	assert.ErrorContains(t, err, "topic in, partition 0")
}

func TestALargeBacklogArrivesInOrderBesideAnEmptyPartition(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t, kfake.NumBrokers(1)), settings(t)
	topic, job, out := c.topic(2), stream.NewJob("test"), new(bag[int])
	records := recordsOf(topic, 0, numbers(0, 600))
	for _, record := range records {
		record.Value = append(record.Value, strings.Repeat(" ", 20<<10)...)
	}
	c.put(records...)
	cfg.Parallelism = 1
	stream.From(job, "in", kafka.Source[int](c.brokers, topic)).To("out", out.sink())
	start(t, job, cfg)
	assert.Equal(t, numbers(0, 600), out.await(t, 600))
}

func TestASlowPartitionHoldsTheWatermarkAndIsNotIdle(t *testing.T) {
	t.Parallel()
	c, cfg := newFake(t), settings(t)
	topic, job, out := c.topic(3), stream.NewJob("test"), new(bag[stream.Result[int, int64]])
	c.fill(topic, 0, 0, 25)
	c.fill(topic, 1, 0, 25)
	slow := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Partitions: []int32{1}, Err: kerr.KafkaStorageError, Count: -1})
	seconds := stream.From(job, "in", kafka.Source[int](c.brokers, topic)).
		EventTime(func(n int) time.Time { return time.Unix(int64(n), 0) }, 0, stream.IdleAfter(time.Millisecond))
	stream.Count(stream.KeyBy(seconds, func(int) int { return 0 }).Window(stream.Tumbling(10*time.Second)), "count").To("out", out.sink())
	cfg.Parallelism = 1
	engine := start(t, job, cfg)
	await(t, func() bool { return engine.Status().Records == 25 })
	awaitCheckpoint(t, engine)
	assert.Empty(t, out.all())
	slow.Remove()
	for _, result := range out.await(t, 2) {
		assert.EqualValues(t, 20, result.Value)
	}
}

func TestAPartitionIsCaughtUpAtTheEndThatItHadWhenOpened(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	topic := c.topic(1)
	c.fill(topic, 0, 0, 10)
	slow := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.KafkaStorageError, Count: -1})
	task := instance()
	task.Wake = func() {}
	reader, err := kafka.Source[int](c.brokers, topic).Open(t.Context(), task)
	require.NoError(t, err)
	defer func() { assert.NoError(t, reader.Close()) }()
	split, err := reader.OpenSplit(topic+"/0", nil)
	require.NoError(t, err)
	read := func() *source.Batch[int] {
		raw := &source.Batch[int]{Limit: 1}
		require.NoError(t, split.Read((*stream.Batch[int])(unsafe.Pointer(&raw)))) // A Batch is only that pointer.
		return raw
	}
	await(t, func() bool { return slow.Hits() > 0 })
	early := read()
	assert.True(t, early.Fetching)
	assert.False(t, early.CaughtUp)

	slow.Remove()
	for n := range 10 {
		var batch *source.Batch[int]
		await(t, func() bool {
			batch = read()
			require.True(t, len(batch.Records) > 0 || batch.Fetching, "an empty read before the end must be behind")
			return len(batch.Records) > 0
		})
		assert.Equal(t, n == 9, batch.CaughtUp, "after record %d", n)
		c.fill(topic, 0, 10+n, 11+n) // The topic never rests.
	}
}

func TestABadRecordIsNamedOrBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	topic, dead := c.named("bids", 2), new(bag[stream.DeadLetter])
	type bid struct{ Price int }
	values := []string{`{"Price":1}`, `{"Price":`, "null", "\x00\x00\x00\x00\x01{}", "", "{\"x\":\"\xff\"}", `{"Price":3} {}`, "\uFEFF{\"price\":2}\r\n"}
	for _, value := range values {
		c.put(&kgo.Record{Topic: topic, Partition: 1, Value: []byte(value)})
	}
	source := kafka.Source[bid](c.brokers, topic, kafka.Bounded())
	job, _ := collect(source)
	assert.ErrorContains(t, run(t, job), "topic bids, partition 1, offset 1")

	job, out := collect(source)
	job.DeadLetters("dead", dead.sink())
	require.NoError(t, run(t, job))
	assert.Equal(t, []bid{{1}, {2}}, out.all())
	letters := dead.all()
	slices.SortFunc(letters, func(a, b stream.DeadLetter) int { return strings.Compare(a.Place, b.Place) })
	require.Len(t, letters, 6)
	for i, letter := range letters {
		assert.Equal(t, "topic bids, partition 1, offset "+strconv.Itoa(i+1), letter.Place)
		assert.Equal(t, values[i+1], letter.Record)
	}
	assert.Contains(t, letters[2].Cause, "schema registry")

	job, _ = collect(kafka.SourceOf(c.brokers, topic, kafka.Changes(kafka.Text(), kafka.Text())))
	assert.ErrorContains(t, run(t, job), "it has no key")
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	c, impatient := newFake(t), kafka.Patience(20*time.Millisecond)
	topic := c.topic(1)
	c.fill(topic, 0, 0, 1)
	// It takes connections and drops them, as a server of something else might.
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = stranger.Close() })
	go func() {
		for connection, err := stranger.Accept(); err == nil; connection, err = stranger.Accept() {
			_ = connection.Close()
		}
	}()
	from := func(brokers []string, topic string, options ...kafka.Option) *stream.Job {
		job, _ := collect(kafka.Source[int](brokers, topic, options...))
		return job
	}
	to := func(sink stream.Sink[int]) *stream.Job {
		return copyJob(kafka.Source[int](c.brokers, topic, kafka.Bounded()), sink)
	}
	careless := kafka.Format[int]{Encode: func([]byte, *int) ([]byte, error) { return []byte(strings.Repeat("x", 99)), nil }}
	for cause, job := range map[string]*stream.Job{
		"no brokers":                              from([]string{" "}, topic),
		"without a scheme":                        from([]string{"SSL://" + c.brokers[0]}, topic),
		`"a b" is no topic's name`:                from(c.brokers, "a b"),
		"topic absent does not exist":             from([]string{strings.Join(c.brokers, ", ")}, "absent", impatient),
		"20ms at " + stranger.Addr().String():     from([]string{stranger.Addr().String()}, topic, impatient),
		"kafka.Pattern: error parsing":            from(c.brokers, "a)(b", kafka.Pattern()),
		"has kafka.StartAtEnd already":            from(c.brokers, topic, kafka.StartAtEnd(), kafka.StartAtTime(time.Now())),
		"needs kafka.Group":                       from(c.brokers, topic, kafka.StartAtGroup()),
		"negative offset":                         from(c.brokers, topic, kafka.StartAtOffsets(map[int32]int64{0: -2})),
		"kafka.MarksTopic is an option of a sink": from(c.brokers, topic, kafka.MarksTopic("m")),
		"kafka.Bounded is an option of a source":  to(kafka.Sink[int](c.brokers, topic, kafka.Bounded())),
		"topic nowhere does not exist":            to(kafka.Sink[int](c.brokers, "nowhere", impatient)),
		"both output and marks":                   to(kafka.Sink[int](c.brokers, "reprise-marks")),
		"lacks a function to encode":              to(kafka.SinkOf(c.brokers, topic, kafka.Layout[int]{})),
		"did not append to dst":                   to(kafka.SinkOf(c.brokers, topic, kafka.Values(careless))),
	} {
		assert.ErrorContains(t, run(t, job), cause)
	}
}
