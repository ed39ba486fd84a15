package trials

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A broker is a Kafka broker on loopback, with the client that feeds it.
type broker struct {
	addr     string
	producer *kgo.Client
}

func (b *bench) launchBroker(ctx context.Context) (*broker, error) {
	// The optimizing compiler would work on so large a program for minutes, on the cores that all share.
	java, err := b.newJVM(ctx, "broker", "-Xms1g", "-Xmx1g", "-XX:MaxGCPauseMillis=20", "-XX:TieredStopAtLevel=1", "-XX:+AlwaysPreTouch")
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	p, err := b.launch("kafka", java.Run("reprise.peers.broker.Main", ports...))
	if err != nil {
		return nil, err
	}
	if _, err := p.driver.Expect(ctx, "listening"); err != nil {
		return nil, err
	}
	k := &broker{addr: "127.0.0.1:" + ports[0]}
	k.producer, err = kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(1<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return k, err
}

// create makes topics of one partition. They keep their records, which are dated long ago.
func (k *broker) create(ctx context.Context, topics ...string) error {
	created, err := kadm.NewClient(k.producer).CreateTopics(ctx, 1, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("creating the topics %v: %w", topics, err)
	}
	return nil
}

// A message is an event, ready to be sent.
type message struct {
	text []byte
	at   time.Time
}

// feed sends each message when it is due, whatever has become of those before.
func (k *broker) feed(ctx context.Context, topic string, messages []message, due func(i int) time.Time) error {
	var sent kgo.FirstErrPromise
	for i, m := range messages {
		if wait := time.Until(due(i)); wait > 0 {
			time.Sleep(max(wait, time.Millisecond))
		}
		k.producer.Produce(ctx, &kgo.Record{Topic: topic, Value: m.text, Timestamp: m.at}, sent.Promise())
	}
	return sent.Err()
}

// watch adds a topic's rows to a log as they are committed, until the context ends.
func (k *broker) watch(ctx context.Context, topic string, l *arrivalLog) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		l.fail(err)
		return
	}
	defer consumer.Close()
	for ctx.Err() == nil {
		fetches, at := consumer.PollFetches(ctx), time.Now()
		l.fail(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { l.add(0, string(r.Value), at) })
	}
}
