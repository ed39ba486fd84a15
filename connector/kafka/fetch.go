package kafka

// The source sends its own fetch requests, where the client's consumer could do that.
// The consumer shows only records, so it cannot tell a partition that is caught up from
// one that is slow, nor see the end of one whose last offsets are aborted or compacted.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are the most that one fetch asks for. A broker sends a larger batch all the same.
const (
	partitionFetchBytes = 1 << 20
	fetchBytes          = 16 << 20
)

// A fetch asks one broker for the records of some partitions.
type fetch struct {
	broker int32
	// wait is how long the broker may hold the request while it has no records.
	wait time.Duration
	// everything asks for uncommitted and aborted records too, and for the markers that
	// end transactions.
	everything bool
	wants      []fetchPartition
}

type fetchPartition struct {
	partitionID
	topicID [16]byte
	offset  int64
}

// fetched answers a want.
type fetched struct {
	records []*kgo.Record
	// next is the offset to ask for next, and stable the end of what is committed.
	next, stable int64
	err          error
}

var errUnanswered = errors.New("the broker's answer leaves the partition out")

// send returns an answer for each want.
func (f *fetch) send(ctx context.Context, client *kgo.Client, decompressor kgo.Decompressor) []fetched {
	request := f.request()
	response, err := request.RequestWith(ctx, client.Broker(int(f.broker)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return slices.Repeat([]fetched{{err: err}}, len(f.wants))
	}
	// An answer names a topic or gives its id, by version.
	parts := make(map[fetchPartition]*kmsg.FetchResponseTopicPartition)
	for _, topic := range response.Topics {
		for i, part := range topic.Partitions {
			parts[fetchPartition{partitionID: partitionID{topic.Topic, part.Partition}, topicID: topic.TopicID}] = &topic.Partitions[i]
		}
	}
	answers := make([]fetched, len(f.wants))
	for i, w := range f.wants {
		byID, byName := fetchPartition{partitionID: partitionID{number: w.number}, topicID: w.topicID}, fetchPartition{partitionID: w.partitionID}
		answers[i] = f.unpack(w, cmp.Or(parts[byID], parts[byName]), decompressor)
	}
	return answers
}

func (f *fetch) request() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(f.wait.Milliseconds()), 1, fetchBytes
	if !f.everything {
		request.IsolationLevel = 1
	}
	places := make(map[string]int)
	for _, w := range f.wants {
		if _, ok := places[w.topic]; !ok {
			places[w.topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: w.topic, TopicID: w.topicID})
		}
		part, topic := kmsg.NewFetchRequestTopicPartition(), &request.Topics[places[w.topic]]
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = w.number, w.offset, partitionFetchBytes
		topic.Partitions = append(topic.Partitions, part)
	}
	return request
}

func (f *fetch) unpack(w fetchPartition, part *kmsg.FetchResponseTopicPartition, decompressor kgo.Decompressor) fetched {
	if part == nil {
		return fetched{err: errUnanswered}
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: w.topic, Partition: w.number, Offset: w.offset, KeepControlRecords: f.everything}
	if !f.everything {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	unpacked, next := kgo.ProcessFetchPartition(options, part, decompressor, nil)
	return fetched{unpacked.Records, next, unpacked.LastStableOffset, unpacked.Err}
}
