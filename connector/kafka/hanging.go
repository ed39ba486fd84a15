package kafka

// Kafka ends a transaction by writing a marker to each of its partitions. Brokers 4.3 and
// 4.4 take a partition without a leader for a deleted one, skip its marker, and call the
// transaction complete (KAFKA-20734). There it hangs: it holds up all readers, and takes
// the outcome of the producer's next transaction.
//
// To abort it, as kafka-transactions.sh does, would be wrong. It may have been committed,
// and be visible in other partitions. So a lane writes the very marker that was skipped,
// and only if the coordinator's state proves which that is. A fence erases that state, so
// this comes before the fence.
//
// The proof uses two facts. The end of each transaction raises the producer's epoch. And a
// claim never begins on a hanging transaction, nor goes on after one that failed: so of
// a producer's hanging transactions all but the last were committed.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reprise-stream/reprise/internal/backoff"
)

// A repairer looks after the transactions of one lane.
type repairer struct {
	*config
	client *kgo.Client
	log    *slog.Logger
	ids    []string
}

// canRepair reports whether the brokers describe transactions, as they do from 3.0 on.
func canRepair(ctx context.Context, client *kgo.Client) (bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "reprise", "1"
	versions, err := request.RequestWith(ctx, client)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return kmsg.Key(k.ApiKey) == kmsg.DescribeTransactions
	}), nil
}

// repair writes the markers that the coordinator provably owes.
func (r *repairer) repair(ctx context.Context) error {
	// Once this has passed, every partition has a leader and no more markers are skipped.
	open, err := r.openTransactions(ctx)
	if err != nil || len(open) == 0 {
		return err
	}
	for _, id := range r.ids {
		state, err := r.decidedState(ctx, id)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(open, func(p kadm.DescribedProducer) bool { return p.ProducerID == state.ProducerID }) {
			continue
		}
		// Only what is open after the coordinator has finished with it hangs.
		if open, err = r.openTransactions(ctx); err != nil {
			return err
		}
		for _, p := range open {
			switch commit, proven := owedMarker(state, p); {
			case proven:
				if err := r.writeMarker(ctx, p, commit); err != nil {
					return err
				}
			case p.ProducerID == state.ProducerID && p.ProducerEpoch < state.ProducerEpoch && state.State != "Ongoing":
				// A fence for each attempt would in time give the id another producer.
				return unknownOutcome(p)
			}
		}
	}
	return nil
}

// owedMarker takes the coordinator's state, and a transaction that was open afterwards.
func owedMarker(state kadm.DescribedTransaction, open kadm.DescribedProducer) (commit, proven bool) {
	if open.ProducerID != state.ProducerID || open.ProducerEpoch >= state.ProducerEpoch {
		return false, false
	}
	switch state.State {
	case "CompleteCommit":
		return true, true
	case "CompleteAbort":
		return false, open.ProducerEpoch+1 == state.ProducerEpoch
	case "Ongoing":
		return true, !state.Topics.Lookup(open.Topic, open.Partition)
	}
	return false, false
}

// checkEnded reports a transaction that a producer's fence has left open.
func (r *repairer) checkEnded(ctx context.Context, epochs map[int64]int16) error {
	open, err := r.openTransactions(ctx)
	for _, p := range open {
		if epoch, ours := epochs[p.ProducerID]; ours && p.ProducerEpoch < epoch {
			return unknownOutcome(p)
		}
	}
	return err
}

func unknownOutcome(p kadm.DescribedProducer) error {
	return fmt.Errorf("%s, and Kafka no longer says whether it was committed", describeHanging(p))
}

func describeHanging(p kadm.DescribedProducer) string {
	return fmt.Sprintf("a transaction of the lane hangs in %v, from offset %d", partitionID{p.Topic, p.Partition}, p.CurrentTxnStartOffset)
}

// openTransactions lists those of all producers in the lane's partitions. It leaves out
// a topic that the sink may not read.
func (r *repairer) openTransactions(ctx context.Context) (open []kadm.DescribedProducer, err error) {
	info, err := describeOne(ctx, r.client, r.topic)
	if err != nil {
		return nil, err
	}
	var output, marks kadm.TopicsSet
	for number := range info.leaders {
		output.Add(r.topic, int32(number))
	}
	marks.Add(r.marksTopic, 0)
	for _, partitions := range []kadm.TopicsSet{output, marks} {
		described, err := kadm.NewClient(r.client).DescribeProducers(ctx, partitions)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, partition := range described.SortedPartitions() {
			if partition.Err != nil {
				return nil, fmt.Errorf("%v: %w", partitionID{partition.Topic, partition.Partition}, partition.Err)
			}
		}
		open = append(open, described.SortedProducers()...)
	}
	return slices.DeleteFunc(open, func(p kadm.DescribedProducer) bool { return p.CurrentTxnStartOffset < 0 }), nil
}

// decidedState waits while the coordinator is writing markers itself.
func (r *repairer) decidedState(ctx context.Context, id string) (kadm.DescribedTransaction, error) {
	for tries := 0; ; tries++ {
		described, err := kadm.NewClient(r.client).DescribeTransactions(ctx, id)
		switch state := described[id]; {
		case err != nil:
			return state, err
		case errors.Is(state.Err, kerr.TransactionalIDNotFound):
			return kadm.DescribedTransaction{ProducerID: -1}, nil
		case state.Err != nil || !strings.HasPrefix(state.State, "Prepare"):
			return state, state.Err
		case !backoff.Sleep(ctx, retryDelay(tries)):
			return state, fmt.Errorf("transaction %s stays in state %s: %w", id, state.State, ctx.Err())
		}
	}
}

// writeMarker uses the transaction's own epoch, so the broker refuses the marker if a
// later one has written to the partition since.
func (r *repairer) writeMarker(ctx context.Context, p kadm.DescribedProducer, commit bool) error {
	marker := kadm.TxnMarkers{ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: commit, CoordinatorEpoch: max(p.CoordinatorEpoch, 0)}
	marker.Topics.Add(p.Topic, p.Partition)
	answers, err := kadm.NewClient(r.client).WriteTxnMarkers(ctx, marker)
	answers.EachPartition(func(answer kadm.TxnMarkersPartitionResponse) { err = errors.Join(err, answer.Err) })
	outcome := "aborted"
	if commit {
		outcome = "committed"
	}
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return permanentf("%s, though it was %s; to end it the sink needs Alter on the cluster: %w", describeHanging(p), outcome, err)
	} else if err != nil {
		return fmt.Errorf("%s, though it was %s: %w", describeHanging(p), outcome, err)
	}
	r.log.Warn("ended a transaction that Kafka had left hanging",
		"topic", p.Topic, "partition", p.Partition, "offset", p.CurrentTxnStartOffset, "outcome", outcome)
	return nil
}
