package main

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// writeSample creates the two topics, and fills them as other services would.
func writeSample(ctx context.Context, brokers []string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	for _, topic := range []string{"orders", "customers"} {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 2, -1, nil, topic)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
	}
	put := func(topic, key, value string) *kgo.Record {
		return &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}
	}
	return client.ProduceSync(ctx,
		put("customers", "c1", `{"name": "Ada", "city": "London"}`),
		put("orders", "o1", `{"customer": "c1", "cents": 1250}`),
		put("orders", "o2", `{"customer": "c2", "cents": 800}`), // before its customer
		put("orders", "o3", `{"customer": "c1", "cents": 4999}`),
		put("orders", "o4", `{"customer": "c9", "cents": 100}`), // no such customer
		put("customers", "c2", `{"name": "Bob", "city": "Porto"}`),
		put("customers", "c1", `{"name": "Ada", "city": "Turin"}`), // she moves
		&kgo.Record{Topic: "orders", Key: []byte("o3")},            // cancelled
	).FirstErr()
}
