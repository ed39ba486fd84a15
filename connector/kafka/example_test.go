package kafka_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// exampleKafka stands in for a cluster. Each record is "topic key value", or "topic key"
// for a tombstone.
func exampleKafka(records ...string) (brokers []string, stop func()) {
	fake := kfake.MustCluster(kfake.SeedTopics(1, "payments", "large-payments", "owners", "readings"))
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...))
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range records {
		fields := strings.SplitN(text, " ", 3)
		record := &kgo.Record{Topic: fields[0], Key: []byte(fields[1])}
		if len(fields) == 3 {
			record.Value = []byte(fields[2])
		}
		if err := client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
			log.Fatal(err)
		}
	}
	client.Close()
	return fake.ListenAddrs(), fake.Close
}

func printer[T any]() stream.Sink[T] {
	return host.Callback(func(_ context.Context, _ string, record T) error {
		_, err := fmt.Println(record)
		return err
	})
}

type Payment struct {
	Card  string `json:"card"`
	Cents int    `json:"cents"`
}

func Example() {
	brokers, stop := exampleKafka(`payments - {"card":"A","cents":250}`, `payments - {"card":"B","cents":90000}`)
	defer stop()

	job := stream.NewJob("large-payments")
	payments := stream.From(job, "payments", kafka.Source[Payment](brokers, "payments", kafka.Bounded()))
	byCard := kafka.Keyed(func(p Payment) string { return p.Card }, kafka.Text(), kafka.JSON[Payment]())
	payments.Filter(func(p Payment) bool { return p.Cents > 10000 }).To("large", kafka.SinkOf(brokers, "large-payments", byCard))
	fmt.Println(reprise.Run(context.Background(), job))

	job = stream.NewJob("show")
	whole := kafka.Records(kafka.Text(), kafka.Text())
	records := stream.From(job, "large", kafka.SourceOf(brokers, "large-payments", whole, kafka.Bounded()))
	stream.Map(records, func(r kafka.Record[string, string]) string { return r.Key + " " + r.Value }).To("print", printer[string]())
	fmt.Println(reprise.Run(context.Background(), job))
	// Output:
	// <nil>
	// B {"card":"B","cents":90000}
	// <nil>
}

// The table goes on following its topic. Payments wait until it has caught up.
func ExampleChanges() {
	brokers, stop := exampleKafka("owners A Ann", "owners B Bob", "owners A Amy", "owners B",
		`payments - {"card":"B","cents":100}`, `payments - {"card":"A","cents":250}`)
	defer stop()

	job := stream.NewJob("owners")
	changes := stream.From(job, "owner-changes", kafka.SourceOf(brokers, "owners", kafka.Changes(kafka.Text(), kafka.Text())))
	owners := table.FromChanges(changes, "owners")
	payments := stream.KeyBy(stream.From(job, "payments", kafka.Source[Payment](brokers, "payments")), func(p Payment) string { return p.Card })
	lines := table.Lookup(payments, owners, "named", func(p Payment, owner string) string { return fmt.Sprint(owner, " paid ", p.Cents) })

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	lines.To("print", host.Callback(func(_ context.Context, _, line string) error {
		fmt.Println(line)
		cancel()
		return nil
	})).CommitImmediately()
	cfg := reprise.DefaultConfig()
	cfg.TemporaryState = true // The example's topics do not outlive it.
	execution, err := reprise.Start(ctx, job, cfg)
	if err == nil {
		err = execution.Wait()
	}
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// Amy paid 250
	// true
}

func ExampleFormat() {
	brokers, stop := exampleKafka("readings - \x00\x00\x01\x00")
	defer stop()

	javaInteger := kafka.Format[int32]{
		Encode: func(dst []byte, n *int32) ([]byte, error) { return binary.Append(dst, binary.BigEndian, n) },
		Decode: func(data []byte, n *int32) error {
			_, err := binary.Decode(data, binary.BigEndian, n)
			return err
		},
	}
	job := stream.NewJob("readings")
	stream.From(job, "readings", kafka.SourceOf(brokers, "readings", kafka.Values(javaInteger), kafka.Bounded())).To("print", printer[int32]())
	fmt.Println(reprise.Run(context.Background(), job))
	// Output:
	// 256
	// <nil>
}
