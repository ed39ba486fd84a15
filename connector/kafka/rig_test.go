package kafka_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
)

// deadline only turns a hang into a failure.
const deadline = time.Minute

// A cluster is a Kafka to test on.
type cluster struct {
	t       testing.TB
	fake    *kfake.Cluster // nil for a real one
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
}

func newFake(t testing.TB, options ...kfake.Opt) *cluster {
	t.Helper()
	fake, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	c := clusterAt(t, fake.ListenAddrs())
	c.fake = fake
	return c
}

func clusterAt(t testing.TB, brokers []string) *cluster {
	c := &cluster{t: t, brokers: brokers}
	c.client = c.connect()
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c *cluster) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics())...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) topic(partitions int32) string { return c.named("t"+rand.Text(), partitions) }

func (c *cluster) named(topic string, partitions int32) string {
	c.t.Helper()
	_, err := c.admin.CreateTopic(c.t.Context(), partitions, 1, nil, topic)
	require.NoError(c.t, err)
	await(c.t, func() bool {
		ends, err := c.admin.ListEndOffsets(c.t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
	return topic
}

func numbers(first, end int) (ns []int) {
	for n := first; n < end; n++ {
		ns = append(ns, n)
	}
	return ns
}

func recordsOf(topic string, partition int32, values []int) (records []*kgo.Record) {
	for _, n := range values {
		text := []byte(strconv.Itoa(n))
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: text, Value: text})
	}
	return records
}

func (c *cluster) put(records ...*kgo.Record) {
	c.t.Helper()
	require.NoError(c.t, c.client.ProduceSync(c.t.Context(), records...).FirstErr())
}

func (c *cluster) fill(topic string, partition int32, first, end int) {
	c.t.Helper()
	c.put(recordsOf(topic, partition, numbers(first, end))...)
}

// begin writes records in a transaction, and returns the function that ends it.
func (c *cluster) begin(id string, records ...*kgo.Record) (end func(commit kgo.TransactionEndTry)) {
	c.t.Helper()
	producer := c.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(2*deadline))
	require.NoError(c.t, producer.BeginTransaction())
	require.NoError(c.t, producer.ProduceSync(c.t.Context(), records...).FirstErr())
	return func(commit kgo.TransactionEndTry) {
		require.NoError(c.t, producer.EndTransaction(c.t.Context(), commit))
		// This returns when the markers are written.
		_, _, err := c.connect(kgo.TransactionalID(id)).ProducerID(c.t.Context())
		require.NoError(c.t, err)
	}
}

// committed reads a topic as a consumer does, with none of the connector's code.
func (c *cluster) committed(topic string) (records []*kgo.Record) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	// The ends count only once no transaction is open, and then each is a marker.
	var ends kadm.ListedOffsets
	await(c.t, func() bool {
		var err error
		ends, err = c.admin.ListCommittedOffsets(ctx, topic)
		return err == nil && ends.Error() == nil
	})
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.ConsumeTopics(topic), kgo.DisableClientMetrics(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(10*time.Millisecond))
	require.NoError(c.t, err)
	defer consumer.Close()
	left := make(map[int32]int64)
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset
		}
	})
	for len(left) > 0 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		for _, record := range fetches.Records() {
			if record.Offset+1 >= left[record.Partition] {
				delete(left, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}

func (c *cluster) values(topic string) (values []int) {
	for _, record := range c.committed(topic) {
		n, err := strconv.Atoi(string(record.Value))
		require.NoError(c.t, err)
		values = append(values, n)
	}
	return values
}

func (c *cluster) awaitValues(topic string, want []int) {
	c.t.Helper()
	var got []int
	await(c.t, func() bool { got = c.values(topic); return len(got) >= len(want) })
	slices.Sort(got)
	assert.Equal(c.t, want, got)
}

func await(t testing.TB, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		require.Less(t, time.Since(began), deadline, "the condition never held")
	}
}

// A bag collects a job's output.
type bag[T any] struct {
	mu      sync.Mutex
	records []T
}

func (b *bag[T]) sink() stream.Sink[T] {
	return host.Callback(func(_ context.Context, _ string, record T) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.records = append(b.records, record)
		return nil
	})
}

func (b *bag[T]) all() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.records)
}

func (b *bag[T]) await(t testing.TB, count int) []T {
	t.Helper()
	await(t, func() bool { return len(b.all()) >= count })
	return b.all()
}

func collect[T any](source stream.Source[T]) (*stream.Job, *bag[T]) {
	job, out := stream.NewJob("test"), new(bag[T])
	stream.From(job, "in", source).To("out", out.sink())
	return job, out
}

func copyJob[T any](source stream.Source[T], sink stream.Sink[T]) *stream.Job {
	job := stream.NewJob("test")
	stream.From(job, "in", source).To("out", sink)
	return job
}

func settings(t testing.TB) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.Parallelism, cfg.Memory = t.TempDir(), 2, 8<<20
	cfg.CheckpointInterval, cfg.RestartBackoff = 30*time.Millisecond, time.Millisecond
	cfg.CloseTimeout = 0 // Close stands in for a crash.
	return cfg
}

func start(t testing.TB, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	t.Cleanup(cancel)
	engine, err := reprise.Start(ctx, job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	return engine
}

func run(t testing.TB, job *stream.Job) error { return start(t, job, settings(t)).Wait() }

func readAll(c *cluster, topic string, options ...kafka.Option) []int {
	c.t.Helper()
	job, out := collect(kafka.Source[int](c.brokers, topic, append(options, kafka.Bounded())...))
	require.NoError(c.t, run(c.t, job))
	return slices.Sorted(slices.Values(out.all()))
}

// awaitCheckpoint returns when a checkpoint that began after the call has completed.
func awaitCheckpoint(t testing.TB, engine *reprise.Execution) {
	t.Helper()
	after := engine.Status().Checkpoints + 1
	await(t, func() bool { return engine.Status().Checkpoints > after })
}

func instance() stream.Instance {
	return stream.Instance{Job: "test", Step: "out", Parallelism: 1, Incarnation: 1, Logger: slog.New(slog.DiscardHandler)}
}
