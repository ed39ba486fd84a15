package kafka_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/connector/connectortest"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// The tests in this file run on kfake and, with the tag integration, on a real broker.

func TestTheSourceConforms(t *testing.T) {
	t.Parallel()
	c := anyCluster(t)
	topic := c.topic(3)
	c.fill(topic, 0, 0, 300)
	c.begin(rand.Text(), recordsOf(topic, 1, numbers(1000, 1005))...)(kgo.TryAbort)
	c.put(&kgo.Record{Topic: topic, Partition: 1, Value: []byte("{")}, &kgo.Record{Topic: topic, Partition: 1})
	c.begin(rand.Text(), recordsOf(topic, 1, numbers(300, 320))...)(kgo.TryCommit)
	t.Run("bounded", func(t *testing.T) {
		connectortest.Source(t, kafka.Source[int](c.brokers, topic, kafka.Bounded()), numbers(0, 320))
	})
	t.Run("unbounded", func(t *testing.T) {
		connectortest.Source(t, kafka.Source[int](c.brokers, topic), numbers(0, 320), connectortest.Unbounded())
	})
}

func TestTheSinkConforms(t *testing.T) {
	t.Parallel()
	connectortest.Sink(t, func(n int) int { return n }, func(t testing.TB) connectortest.Target[int] {
		c := anyCluster(t)
		topic := c.topic(3)
		return connectortest.Target[int]{
			Sink:    kafka.SinkOf(c.brokers, topic, kafka.Keyed(strconv.Itoa, kafka.Text(), kafka.JSON[int]())),
			Visible: func() ([]int, error) { return c.values(topic), nil },
		}
	})
}

func TestABoundedReadEndsInAMarkerOrAGap(t *testing.T) {
	t.Parallel()
	c := anyCluster(t)
	topic := c.topic(5)
	c.begin(rand.Text(), recordsOf(topic, 0, numbers(0, 3))...)(kgo.TryCommit)
	c.fill(topic, 1, 3, 5)
	c.begin(rand.Text(), recordsOf(topic, 1, numbers(100, 103))...)(kgo.TryAbort)
	// Partition 2 ends in aborted records, whose marker is behind an open transaction.
	abort := c.begin(rand.Text(), recordsOf(topic, 2, numbers(200, 203))...)
	c.begin(rand.Text(), recordsOf(topic, 2, numbers(300, 303))...)
	abort(kgo.TryAbort)
	// All of partition 3 is deleted, and 4 never had a record.
	c.fill(topic, 3, 400, 405)
	c.deleteBefore(topic, 3, 5)
	assert.Equal(t, numbers(0, 5), readAll(c, topic))
}

func (c *cluster) deleteBefore(topic string, partition int32, offset int64) {
	offsets := make(kadm.Offsets)
	offsets.AddOffset(topic, partition, offset, -1)
	deleted, err := c.admin.DeleteRecords(c.t.Context(), offsets)
	require.NoError(c.t, errors.Join(err, deleted.Error()))
}

func TestRecordsDeletedPastTheStoredOffset(t *testing.T) {
	t.Parallel()
	c, cfg := anyCluster(t), settings(t)
	topic := c.topic(1)
	c.fill(topic, 0, 0, 5)
	job, out := collect(kafka.Source[int](c.brokers, topic))
	engine := start(t, job, cfg)
	out.await(t, 5)
	awaitCheckpoint(t, engine)
	require.NoError(t, engine.Close())
	c.fill(topic, 0, 5, 12)
	c.deleteBefore(topic, 0, 9)

	job, _ = collect(kafka.Source[int](c.brokers, topic))
	assert.ErrorContains(t, start(t, job, cfg).Wait(),
		topic+", partition 0 was to be read from offset 5, but Kafka has deleted the records before offset 9")

	job, out = collect(kafka.Source[int](c.brokers, topic, kafka.SkipLost(), kafka.Bounded()))
	require.NoError(t, start(t, job, cfg).Wait())
	assert.Equal(t, numbers(9, 12), out.all())
}

func TestATopicThatWasMadeAgainIsNoticed(t *testing.T) {
	t.Parallel()
	c, cfg := anyCluster(t), settings(t)
	topic := c.topic(1)
	c.fill(topic, 0, 0, 2)
	job, out := collect(kafka.Source[int](c.brokers, topic))
	engine := start(t, job, cfg)
	out.await(t, 2)
	awaitCheckpoint(t, engine)
	require.NoError(t, engine.Close())
	_, err := c.admin.DeleteTopic(t.Context(), topic)
	require.NoError(t, err)
	c = clusterAt(t, c.brokers)
	c.fill(c.named(topic, 1), 0, 10, 15)

	job, _ = collect(kafka.Source[int](c.brokers, topic))
	assert.ErrorContains(t, start(t, job, cfg).Wait(), "from offset 2, but the topic has been deleted and made again")

	job, out = collect(kafka.Source[int](c.brokers, topic, kafka.SkipLost()))
	start(t, job, cfg)
	assert.Equal(t, numbers(10, 15), out.await(t, 5))
}

func TestANewPartitionIsReadFromItsBeginning(t *testing.T) {
	t.Parallel()
	c, cfg := anyCluster(t), settings(t)
	topic := c.topic(1)
	c.fill(topic, 0, 100, 105)
	grow := func(partition int32) {
		added, err := c.admin.CreatePartitions(t.Context(), 1, topic)
		require.NoError(t, errors.Join(err, added.Error()))
		await(t, func() bool {
			ends, err := c.admin.ListEndOffsets(t.Context(), topic)
			return err == nil && ends.Error() == nil && len(ends[topic]) > int(partition)
		})
		clusterAt(t, c.brokers).fill(topic, partition, 5*int(partition), 5*int(partition)+5)
	}
	source := kafka.Source[int](c.brokers, topic, kafka.StartAtEnd(), kafka.DiscoverEvery(200*time.Millisecond))
	job, out := collect(source)
	engine := start(t, job, cfg)
	awaitCheckpoint(t, engine)
	grow(1)
	assert.Equal(t, numbers(5, 10), out.await(t, 5))
	awaitCheckpoint(t, engine)
	require.NoError(t, engine.Close())

	// Neither a partition nor records that come while the job is down are skipped.
	grow(2)
	c.fill(topic, 0, 15, 17)
	cfg.Parallelism = 3
	job, out = collect(source)
	start(t, job, cfg)
	assert.ElementsMatch(t, numbers(10, 17), out.await(t, 7))
}

func TestAPatternFindsLaterTopics(t *testing.T) {
	t.Parallel()
	c, stem := anyCluster(t), rand.Text()
	c.fill(c.named(stem+"-1", 2), 1, 0, 3)
	c.fill(c.named(stem+"-1-other", 1), 0, 100, 103)
	job, out := collect(kafka.Source[int](c.brokers, stem+`-\d`, kafka.Pattern(), kafka.DiscoverEvery(20*time.Millisecond)))
	start(t, job, settings(t))
	out.await(t, 3)
	c.fill(c.named(stem+"-2", 1), 0, 3, 6)
	assert.Equal(t, numbers(0, 6), out.await(t, 6))
}

func TestStartPositionsAndGroupOffsets(t *testing.T) {
	t.Parallel()
	c, noon := anyCluster(t), time.Now().Add(-time.Hour).Truncate(time.Second)
	topic, group := c.topic(2), rand.Text()
	records := slices.Concat(recordsOf(topic, 0, numbers(0, 5)), recordsOf(topic, 1, numbers(5, 10)))
	for i, record := range records {
		record.Timestamp = noon.Add(time.Duration(i) * time.Second)
	}
	c.begin(rand.Text(), records...)(kgo.TryCommit)

	assert.Empty(t, readAll(c, topic, kafka.StartAtEnd()))
	assert.Equal(t, numbers(7, 10), readAll(c, topic, kafka.StartAtTime(noon.Add(6*time.Second+time.Microsecond))))
	assert.Equal(t, numbers(3, 10), readAll(c, topic, kafka.StartAtOffsets(map[int32]int64{0: 3})))
	for cause, offsets := range map[string]map[int32]int64{"from offset 70, but it ends at offset 6": {0: 70}, "names partition 2": {2: 0}} {
		job, _ := collect(kafka.Source[int](c.brokers, topic, kafka.StartAtOffsets(offsets)))
		assert.ErrorContains(t, run(t, job), cause)
	}

	lag := func() (sum int64) {
		ends, err := c.admin.ListEndOffsets(t.Context(), topic)
		require.NoError(t, err)
		committed, _ := c.admin.FetchOffsets(t.Context(), group)
		ends.Each(func(end kadm.ListedOffset) {
			found, _ := committed.Lookup(topic, end.Partition)
			sum += end.Offset - found.At
		})
		return sum
	}
	assert.Equal(t, numbers(0, 10), readAll(c, topic, kafka.Group(group), kafka.StartAtGroup()))
	assert.Zero(t, lag())

	c.fill(topic, 1, 10, 13)
	cfg := settings(t)
	cfg.CheckpointInterval, cfg.SinkCommit = time.Hour, "immediate"
	job, out := collect(kafka.Source[int](c.brokers, topic, kafka.Group(group), kafka.StartAtGroup()))
	engine := start(t, job, cfg)
	assert.Equal(t, numbers(10, 13), out.await(t, 3))
	assert.EqualValues(t, 3, lag(), "no checkpoint covers them yet")
	require.NoError(t, engine.Savepoint(t.Context(), t.TempDir()+"/savepoint"))
	await(t, func() bool { return lag() == 0 })
}

func TestWholeRecordsAreCopiedAndKeysGoWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	c, at := anyCluster(t), time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	from, to := c.topic(1), c.topic(12)
	headers := []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a", Value: []byte{}}, {Key: "null"}}
	want := []*kgo.Record{
		{Key: []byte("100:48069"), Value: []byte{0, 0xFF}, Headers: headers},
		{Key: []byte("gone")}, {Key: []byte{}, Value: []byte{}}, {Value: []byte("no key")},
	}
	for i, record := range want {
		record.Topic, record.Timestamp = from, at.Add(time.Duration(i)*time.Millisecond)
	}
	c.put(want...)
	layout := kafka.Records(kafka.Text(), kafka.Bytes())
	require.NoError(t, run(t, copyJob(kafka.SourceOf(c.brokers, from, layout, kafka.Bounded()), kafka.SinkOf(c.brokers, to, layout))))

	var got []*kgo.Record
	await(t, func() bool { got = c.committed(to); return len(got) >= len(want) })
	slices.SortFunc(got, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	require.Len(t, got, len(want))
	for i := range want {
		assert.Equal(t, want[i].Key, got[i].Key)
		assert.Equal(t, want[i].Value, got[i].Value)
		assert.True(t, want[i].Timestamp.Equal(got[i].Timestamp))
	}
	assert.Equal(t, headers, got[0].Headers)
	assert.EqualValues(t, 9, got[0].Partition)
}

func TestTimesThatKafkaWouldRefuseBecomeTheTimeOfWriting(t *testing.T) {
	t.Parallel()
	c, began := anyCluster(t), time.Now().Truncate(time.Millisecond)
	from, to, job := c.topic(1), c.topic(1), stream.NewJob("test")
	c.fill(from, 0, 0, 3)
	times := []time.Time{began.Add(-time.Minute), time.Unix(-5, 0), began.Add(24 * time.Hour)}
	stream.From(job, "in", kafka.Source[int](c.brokers, from, kafka.Bounded())).
		EventTime(func(n int) time.Time { return times[n] }, 0).To("out", kafka.Sink[int](c.brokers, to))
	require.NoError(t, run(t, job))
	c.awaitValues(to, numbers(0, 3))
	got := c.committed(to)
	assert.True(t, times[0].Equal(got[0].Timestamp))
	assert.WithinRange(t, got[1].Timestamp, began, time.Now())
	assert.WithinRange(t, got[2].Timestamp, began, time.Now())
}

func TestATopicAsATableAndATableAsATopic(t *testing.T) {
	t.Parallel()
	c := anyCluster(t)
	from, to, job := c.topic(1), c.topic(1), stream.NewJob("test")
	for _, row := range [][2]string{{"a", "1"}, {"b", "2"}, {"a", "30"}, {"b", ""}, {"never", ""}, {"a", "4"}} {
		record := &kgo.Record{Topic: from, Key: []byte(row[0])}
		if row[1] != "" {
			record.Value = []byte(row[1])
		}
		c.put(record)
	}
	layout := kafka.Changes(kafka.Text(), kafka.JSON[int]())
	rows := table.FromChanges(stream.From(job, "in", kafka.SourceOf(c.brokers, from, layout, kafka.Bounded())), "rows")
	rows.Filter(func(_ string, n int) bool { return n < 10 }).Changes().To("out", kafka.SinkOf(c.brokers, to, layout))
	require.NoError(t, run(t, job))

	var got map[string][][]byte
	await(t, func() bool {
		got = make(map[string][][]byte)
		records := c.committed(to)
		for _, record := range records {
			got[string(record.Key)] = append(got[string(record.Key)], record.Value)
		}
		return len(records) >= 5
	})
	assert.Equal(t, map[string][][]byte{"a": {[]byte("1"), nil, []byte("4")}, "b": {[]byte("2"), nil}}, got)
}

func TestAKeysChangesStayInOrderAtAnotherParallelism(t *testing.T) {
	t.Parallel()
	c, job := anyCluster(t), stream.NewJob("test")
	from, to := c.topic(1), c.topic(1)
	c.fill(from, 0, 0, 200)
	stream.Map(stream.From(job, "in", kafka.Source[int](c.brokers, from, kafka.Bounded())), func(n int) table.Change[int, int] {
		return table.Change[int, int]{Key: n % 10, Value: n}
	}).To("out", kafka.SinkOf(c.brokers, to, kafka.Changes(kafka.JSON[int](), kafka.JSON[int]()))).Parallelism(3)
	require.NoError(t, run(t, job))
	c.awaitValues(to, numbers(0, 200))
	seen := make([]int, 10)
	for _, n := range c.values(to) {
		require.Equal(t, seen[n%10], n/10, "the change %d is out of its order", n)
		seen[n%10]++
	}
}

func TestTheSameCheckpointIsRestoredTwiceAfterTheTransactionTimeout(t *testing.T) {
	t.Parallel()
	c, cfg := anyCluster(t), settings(t)
	from, to := c.topic(2), c.topic(2)
	c.fill(from, 0, 0, 10)
	c.fill(from, 1, 10, 20)
	job := func(options ...kafka.Option) *stream.Job {
		return copyJob(kafka.Source[int](c.brokers, from, options...), kafka.Sink[int](c.brokers, to, kafka.TransactionTimeout(time.Second)))
	}
	// The only checkpoint holds all the output, and stays the last.
	cfg.CheckpointInterval = time.Hour
	engine := start(t, job(), cfg)
	await(t, func() bool { return engine.Status().Records == 20 })
	assert.Empty(t, c.values(to))
	savepoint := t.TempDir() + "/savepoint"
	require.NoError(t, engine.Savepoint(t.Context(), savepoint))
	require.NoError(t, engine.Close())
	time.Sleep(3 * time.Second) // The job is down for longer than a transaction may last.

	require.NoError(t, start(t, job(kafka.Bounded()), cfg).Wait())
	c.awaitValues(to, numbers(0, 20))
	for range 2 {
		cfg.StateDir, cfg.Restore = t.TempDir(), savepoint
		require.NoError(t, start(t, job(kafka.Bounded()), cfg).Wait())
	}
	c.fill(to, 0, 20, 21)
	c.fill(to, 1, 21, 22)
	c.awaitValues(to, numbers(0, 22))
}

func openAppender(c *cluster, topic string, options ...kafka.Option) stream.Appender[int] {
	writer, err := kafka.Sink[int](c.brokers, topic, options...).Open(c.t.Context(), instance())
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, writer.Close()) })
	return writer.(stream.Appender[int])
}

func tranche(t testing.TB, appender stream.Appender[int], lane string, previous stream.Mark, n int) stream.Tranche {
	record, err := appender.Encode(nil, &n, time.Time{})
	require.NoError(t, err)
	return stream.Tranche{Lane: lane, Previous: previous, Mark: stream.Mark{Position: previous.Position + 1, Sum: uint64(n)}, Records: [][]byte{record}}
}

func TestAClaimFindsAnOldMarkAndWaitsForNoOtherLane(t *testing.T) {
	t.Parallel()
	c, lane, marks := anyCluster(t), rand.Text(), rand.Text()
	topic := c.topic(1)
	first := openAppender(c, topic, kafka.MarksTopic(marks))
	mark, err := first.Claim(lane)
	require.NoError(t, err)
	c.begin(rand.Text(), &kgo.Record{Topic: marks, Key: []byte("another lane")})
	for n := range 3 {
		next := tranche(t, first, lane, mark, n)
		require.NoError(t, first.Append(next))
		mark = next.Mark
	}
	c.fill(marks, 0, 0, 3000)
	// The lane's writer dies within a transaction.
	c.begin("reprise/"+lane+"/1", &kgo.Record{Topic: marks, Key: []byte(lane)}, &kgo.Record{Topic: topic, Value: []byte("99")})

	heir := openAppender(c, topic, kafka.MarksTopic(marks))
	found, err := heir.Claim(lane)
	require.NoError(t, err)
	assert.Equal(t, mark, found)
	require.NoError(t, heir.Append(tranche(t, heir, lane, mark, 3)))
	c.awaitValues(topic, numbers(0, 4))
}

func TestATopicThatWouldLoseMarksIsRefused(t *testing.T) {
	t.Parallel()
	c := anyCluster(t)
	_, err := kafka.Sink[int](c.brokers, c.topic(1), kafka.MarksTopic(c.topic(1))).Open(t.Context(), instance())
	assert.ErrorContains(t, err, "has cleanup.policy=delete")
}

func TestARecordAtTheLimitIsWrittenAndOneOverItIsADeadLetter(t *testing.T) {
	t.Parallel()
	c, job, dead := anyCluster(t), stream.NewJob("test"), new(bag[stream.DeadLetter])
	from, to := c.topic(1), c.topic(1)
	const largest = 1_000_000 - 17 // less what the record's time and lengths take
	c.put(recordsOf(from, 0, []int{largest + 1, largest})...)
	stream.Map(stream.From(job, "in", kafka.Source[int](c.brokers, from, kafka.Bounded())), func(size int) []byte {
		noise := make([]byte, size)
		_, _ = rand.Read(noise)
		return noise
	}).To("out", kafka.SinkOf(c.brokers, to, kafka.Values(kafka.Bytes())))
	job.DeadLetters("dead", dead.sink())
	require.NoError(t, run(t, job))
	require.Len(t, dead.all(), 1)
	assert.Contains(t, dead.all()[0].Cause, "it has 1000001 bytes, and kafka.MaxRecordBytes is 1000000")
	await(t, func() bool { return len(c.committed(to)) == 1 })
}

// BenchmarkTransaction writes one record at a time, each as soon as the last is committed.
func BenchmarkTransaction(b *testing.B) {
	c, lane := anyCluster(b), rand.Text()
	appender := openAppender(c, c.topic(1))
	mark, err := appender.Claim(lane)
	require.NoError(b, err)
	for b.Loop() {
		next := tranche(b, appender, lane, mark, 1)
		require.NoError(b, appender.Append(next))
		mark = next.Mark
	}
}
