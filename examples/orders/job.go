package main

import (
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

type order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

type customer struct {
	Name string `json:"name"`
	City string `json:"city"`
}

// A shipment is a row of the table shipments, whose key is the order's.
type shipment struct {
	Name, City string
	Cents      int64
}

// newJob joins each order to its customer. When either changes, so does the shipment.
func newJob(brokers []string, sink stream.Sink[table.Change[string, shipment]], options ...kafka.Option) *stream.Job {
	job := stream.NewJob("shipments")
	orders := readTable[order](job, brokers, "orders", options)
	customers := readTable[customer](job, brokers, "customers", options)
	shipments := table.ForeignJoin(orders, customers, "join",
		func(o order) (string, bool) { return o.Customer, true },
		func(o order, c customer) shipment { return shipment{c.Name, c.City, o.Cents} })
	shipments.Changes().To("shipments", sink)
	return job
}

// readTable reads a topic of text keys and JSON values, in which a tombstone is a delete.
func readTable[V any](job *stream.Job, brokers []string, topic string, options []kafka.Option) table.Table[string, V] {
	source := kafka.SourceOf(brokers, topic, kafka.Changes(kafka.Text(), kafka.JSON[V]()), options...)
	return table.FromChanges(stream.From(job, topic+"-topic", source), topic)
}
