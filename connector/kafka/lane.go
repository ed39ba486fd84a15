package kafka

import (
	"context"
	"log/slog"
	"math"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/stream"
)

// A lane is the right to write one task's output.
//
// It has two transactional ids, and uses them in turn. After Kafka has acknowledged a
// commit it still writes markers, and a transaction that begins meanwhile under the
// same id is put off for 20 ms. Order is kept, since a transaction begins only when
// the one before is decided.
//
// A claim fences both ids in order and then reads the mark, and its first write uses the
// first id. So of two claims that overlap, only the later to fence that id can write.
//
// Kafka raises an id's epoch with every transaction and every fence. When the epochs run
// out, it gives the id a new producer and forgets the old one. A transaction of the old one
// that hung could then be told from no stranger's. So a lane uses up its last epochs with
// fences, each of which checks that nothing hangs.
type lane struct {
	producers []*kgo.Client
	turn      int
	pace      pace
	// mark is the zero Mark unless marked.
	mark   stream.Mark
	marked bool
	// repairer is nil if the brokers are too old for it.
	repairer *repairer
	// disconnected says that a broker may have gone away since the last repair.
	disconnected atomic.Bool
	// committed is when the last transaction ended, or zero if a repair has followed.
	committed time.Time
}

const (
	producersPerLane = 2
	// batchOverhead covers what Kafka adds to a record that has a batch to itself.
	batchOverhead = 512
	// lastEpoch is the last for a transaction. Those after it allow for aborts and fences.
	lastEpoch = math.MaxInt16 - 16
)

func claimLane(ctx context.Context, c *config, log *slog.Logger, name string, repairs bool) (*lane, error) {
	l, err := fenceLane(ctx, c, log, name, repairs)
	for err == nil && l.lowOnEpochs(ctx) {
		l.close()
		l, err = fenceLane(ctx, c, log, name, repairs)
	}
	if err != nil {
		return nil, err
	}
	if l.mark, l.marked, err = readMark(ctx, l.producers[0], c.marksTopic, name); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// lowOnEpochs reports that an id is short of epochs. It sends no request.
func (l *lane) lowOnEpochs(ctx context.Context) bool {
	return slices.ContainsFunc(l.producers, func(producer *kgo.Client) bool {
		_, epoch, err := producer.ProducerID(ctx)
		return err == nil && epoch > lastEpoch
	})
}

func fenceLane(ctx context.Context, c *config, log *slog.Logger, name string, repairs bool) (_ *lane, err error) {
	l := new(lane)
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	var ids []string
	for i := range producersPerLane {
		ids = append(ids, "reprise/"+name+"/"+strconv.Itoa(i))
		producer, err := c.connect(
			kgo.TransactionalID(ids[i]), kgo.TransactionTimeout(c.transactionTimeout),
			kgo.RecordPartitioner(partitioner{c.marksTopic}), kgo.ProducerBatchMaxBytes(int32(c.maxRecordBytes+batchOverhead)),
			// A tranche is bounded already, and goes out in as few requests as can be.
			kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
			kgo.ConcurrentTransactionsBackoff(2*time.Millisecond), kgo.WithHooks(l),
		)
		if err != nil {
			return nil, permanentError{err}
		}
		l.producers = append(l.producers, producer)
	}
	if repairs {
		l.repairer = &repairer{c, l.producers[0], log, ids}
	}
	if err := l.fence(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// fence returns when the predecessor's transactions have ended.
func (l *lane) fence(ctx context.Context) error {
	if l.repairer != nil {
		if err := l.repairer.repair(ctx); err != nil {
			return err
		}
	}
	epochs := make(map[int64]int16)
	for _, producer := range l.producers {
		id, epoch, err := producer.ProducerID(ctx)
		if err != nil {
			return err
		}
		epochs[id] = epoch
	}
	if l.repairer != nil {
		return l.repairer.checkEnded(ctx, epochs)
	}
	return nil
}

// OnBrokerDisconnect implements kgo.HookBrokerDisconnect.
func (l *lane) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { l.disconnected.Store(true) }

// transact takes two round trips: one to all leaders at once, and one to commit. Brokers
// before 4.0 need another, to add the partitions.
func (l *lane) transact(ctx context.Context, records []kgo.Record) error {
	producer := l.producers[l.turn]
	l.turn = (l.turn + 1) % len(l.producers)
	if err := producer.BeginTransaction(); err != nil {
		return err
	}
	// Flush would wait for the other partitions, though the transaction is lost.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var unanswered sync.WaitGroup
	unanswered.Add(len(records))
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
		unanswered.Done()
	}
	for i := range records {
		producer.Produce(ctx, &records[i], answered)
	}
	if err := producer.Flush(ctx); err == nil {
		unanswered.Wait()
	} else {
		fail(err)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	err := producer.EndTransaction(ctx, kgo.TryCommit)
	l.committed = time.Now()
	return err
}

// close leaves an open transaction to the next claim, or to its timeout.
func (l *lane) close() {
	if l != nil {
		for _, producer := range l.producers {
			producer.Close()
		}
	}
}

// A partitioner places output as Java's producer does, and marks in partition 0.
type partitioner struct{ marksTopic string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.marksTopic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}
