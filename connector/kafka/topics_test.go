package kafka_test

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
)

// configured makes a topic of one partition, with settings such as "a=b".
func (c *cluster) configured(topic string, replicas int16, pairs ...string) string {
	c.t.Helper()
	settings := map[string]*string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		settings[key] = &value
	}
	_, err := c.admin.CreateTopic(c.t.Context(), 1, replicas, settings, topic)
	require.NoError(c.t, err)
	return topic
}

func (c *cluster) settingsOf(topic string) (pairs []string) {
	described, err := c.admin.DescribeTopicConfigs(c.t.Context(), topic)
	require.NoError(c.t, err)
	for _, setting := range described[0].Configs {
		pairs = append(pairs, setting.Key+"="+setting.MaybeValue())
	}
	return pairs
}

func TestMarksAreMadeAsSafeAsTheOutput(t *testing.T) {
	t.Parallel()
	for _, want := range []struct{ output, outputInSync, marks, marksInSync int }{{1, 1, 3, 2}, {3, 2, 3, 2}, {5, 3, 5, 3}} {
		c := newFake(t, kfake.NumBrokers(5))
		openAppender(c, c.configured("out", int16(want.output), "min.insync.replicas="+strconv.Itoa(want.outputInSync)))
		metadata, err := c.admin.Metadata(t.Context(), "reprise-marks")
		require.NoError(t, err)
		assert.Len(t, metadata.Topics["reprise-marks"].Partitions[0].Replicas, want.marks)
		assert.Contains(t, c.settingsOf("reprise-marks"), "min.insync.replicas="+strconv.Itoa(want.marksInSync))
	}
}

func TestMarksThatAreLessSafeThanTheOutputAreRefused(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	out := c.configured("out", 3, "min.insync.replicas=2", "unclean.leader.election.enable=false")
	for want, marks := range map[string]string{
		"topic few has 1 replicas and topic out has 3": c.configured("few", 1, "cleanup.policy=compact"),
		"set min.insync.replicas=2 on topic hasty":     c.configured("hasty", 3, "cleanup.policy=compact"),
		"enable=false on topic unclean":                c.configured("unclean", 3, "cleanup.policy=compact", "min.insync.replicas=2", "unclean.leader.election.enable=true"),
	} {
		_, err := kafka.Sink[int](c.brokers, out, kafka.MarksTopic(marks)).Open(t.Context(), instance())
		assert.ErrorContains(t, err, want)
	}
}

func TestMarksAreMadeUnderAPolicyThatWantsLargeSegments(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	out := c.topic(1)
	c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1, When: func(request kmsg.Request) bool {
		return slices.ContainsFunc(request.(*kmsg.CreateTopicsRequest).Topics[0].Configs, func(setting kmsg.CreateTopicsRequestTopicConfig) bool {
			size, _ := strconv.Atoi(*setting.Value)
			return setting.Name == "segment.bytes" && size < 50<<20
		})
	}})
	openAppender(c, out)
	assert.Subset(t, c.settingsOf("reprise-marks"), []string{"segment.bytes=52428800", "cleanup.policy=compact"})
}

func TestLostMarksStopTheJobInDoubt(t *testing.T) {
	t.Parallel()
	c, cfg, marks := anyCluster(t), settings(t), rand.Text()
	from, to := c.topic(1), c.topic(1)
	c.fill(from, 0, 0, 100)
	job := func(options ...kafka.Option) *stream.Job {
		return copyJob(kafka.Source[int](c.brokers, from, options...), kafka.Sink[int](c.brokers, to, kafka.MarksTopic(marks)))
	}
	// The only checkpoint holds all the output, and cannot say whether it was written.
	cfg.CheckpointInterval, cfg.Parallelism = time.Hour, 1
	engine := start(t, job(), cfg)
	await(t, func() bool { return engine.Status().Records == 100 })
	require.NoError(t, engine.Stop(t.Context(), t.TempDir()))
	require.NoError(t, engine.Close())
	c.awaitValues(to, numbers(0, 100))

	marks = rand.Text() // as good as an empty broker
	for range 2 {
		engine = start(t, job(kafka.Bounded()), cfg)
		require.ErrorContains(t, engine.Wait(), "has lost the mark of the output test/out/")
		require.NoError(t, engine.Close())
	}
	c.awaitValues(to, numbers(0, 100))
}

func TestWhatTheTopicWouldRefuseIsADeadLetter(t *testing.T) {
	t.Parallel()
	type record = kafka.Record[string, string]
	c, job, began := anyCluster(t), stream.NewJob("test"), time.Now().Truncate(time.Millisecond)
	from, dead := c.topic(1), c.configured(rand.Text(), 1, "max.message.bytes=2000")
	to := c.configured(rand.Text(), 1, "cleanup.policy=compact", "max.message.bytes=2000", "message.timestamp.before.max.ms=3600000")
	c.fill(from, 0, 0, 40)
	stream.Map(stream.From(job, "in", kafka.Source[int](c.brokers, from, kafka.Bounded())), func(n int) record {
		// Each is small enough, but not all of them in one batch.
		r := record{Key: strconv.Itoa(n), NoKey: n == 1, Time: began.Add(-2 * time.Hour)}
		for len(r.Value) < 500 || n == 2 && len(r.Value) < 5000 {
			r.Value += rand.Text()
		}
		return r
	}).To("out", kafka.SinkOf(c.brokers, to, kafka.Records(kafka.Text(), kafka.Text())))
	job.DeadLetters("dead", kafka.Sink[stream.DeadLetter](c.brokers, dead))
	require.NoError(t, run(t, job))

	await(t, func() bool { return len(c.committed(to)) == 38 && len(c.committed(dead)) == 2 })
	assert.WithinRange(t, c.committed(to)[0].Timestamp, began, time.Now())
	var causes string
	for _, stored := range c.committed(dead) {
		var letter stream.DeadLetter
		require.NoError(t, json.Unmarshal(stored.Value, &letter))
		causes += letter.Cause
	}
	assert.Contains(t, causes, "it has no key, and topic "+to+" is compacted")
	assert.Contains(t, causes, "max.message.bytes of topic "+to+" allows 1488")
}
