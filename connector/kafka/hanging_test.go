package kafka_test

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reprise-stream/reprise/connector/kafka"
)

// The fake loses no markers, so its answers are made up here. The end-to-end tests meet
// the real fault.
func TestAHangingTransactionGetsOnlyTheMarkerThatIsProven(t *testing.T) {
	t.Parallel()
	const hangingEpoch, unknown = 0, "topic out, partition 0, from offset 7, and Kafka no longer says whether it was committed"
	for name, c := range map[string]struct {
		state  string
		epoch  int16
		joined bool // the coordinator's transaction includes the partition
		denied bool
		// want is the marker, or else the error.
		want string
	}{
		"the last commit":                {state: "CompleteCommit", epoch: 1, want: "commit"},
		"an earlier commit":              {state: "CompleteCommit", epoch: 3, want: "commit"},
		"the last abort":                 {state: "CompleteAbort", epoch: 1, want: "abort"},
		"before the one under way":       {state: "Ongoing", epoch: 1, want: "commit"},
		"perhaps the one under way":      {state: "Ongoing", epoch: 1, joined: true, want: unknown},
		"perhaps begun after the commit": {state: "CompleteCommit", epoch: hangingEpoch, want: unknown},
		"before the last abort":          {state: "CompleteAbort", epoch: 2, want: unknown},
		"before a fence":                 {state: "Empty", epoch: 1, want: unknown},
		"without permission":             {state: "CompleteCommit", epoch: 1, denied: true, want: "it was committed; to end it the sink needs Alter on the cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := newFake(t)
			appender := openAppender(cluster, cluster.named("out", 1), kafka.Patience(time.Second))
			_, err := appender.Claim("lane")
			require.NoError(t, err)
			described, err := cluster.admin.DescribeTransactions(t.Context(), "reprise/lane/0")
			require.NoError(t, err)
			producer := described["reprise/lane/0"].ProducerID

			var written atomic.Pointer[kmsg.WriteTxnMarkersRequestMarker]
			cluster.fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				cluster.fake.KeepControl()
				switch response := request.ResponseKind().(type) {
				case *kmsg.DescribeProducersResponse:
					if written.Load() != nil || request.(*kmsg.DescribeProducersRequest).Topics[0].Topic != "out" {
						break
					}
					response.Topics = []kmsg.DescribeProducersResponseTopic{{Topic: "out", Partitions: []kmsg.DescribeProducersResponseTopicPartition{{
						ActiveProducers: []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
							{ProducerID: producer, ProducerEpoch: hangingEpoch, CurrentTxnStartOffset: 7},
							{ProducerID: producer ^ 1<<40, CurrentTxnStartOffset: 9}, // somebody else's
						},
					}}}}
					return response, nil, true
				case *kmsg.DescribeTransactionsResponse:
					if request.(*kmsg.DescribeTransactionsRequest).TransactionalIDs[0] != "reprise/lane/0" {
						break
					}
					state := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: "reprise/lane/0", State: c.state, ProducerID: producer, ProducerEpoch: c.epoch}
					if c.joined {
						state.Topics = []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "out", Partitions: []int32{0}}}
					}
					response.TransactionStates = append(response.TransactionStates, state)
					return response, nil, true
				case *kmsg.WriteTxnMarkersResponse:
					var answer kmsg.WriteTxnMarkersResponseMarkerTopicPartition
					if c.denied {
						answer.ErrorCode = kerr.ClusterAuthorizationFailed.Code
					} else {
						assert.Nil(t, written.Swap(&request.(*kmsg.WriteTxnMarkersRequest).Markers[0]), "a second marker")
					}
					response.Markers = []kmsg.WriteTxnMarkersResponseMarker{{ProducerID: producer, Topics: []kmsg.WriteTxnMarkersResponseMarkerTopic{
						{Topic: "out", Partitions: []kmsg.WriteTxnMarkersResponseMarkerTopicPartition{answer}},
					}}}
					return response, nil, true
				}
				return nil, nil, false
			})

			_, err = appender.Claim("lane")
			if c.want != "commit" && c.want != "abort" {
				assert.ErrorContains(t, err, c.want)
				assert.Nil(t, written.Load())
				return
			}
			require.NoError(t, err)
			marker := written.Load()
			require.NotNil(t, marker)
			assert.Equal(t, c.want == "commit", marker.Committed)
			assert.Equal(t, producer, marker.ProducerID)
			assert.EqualValues(t, hangingEpoch, marker.ProducerEpoch)
		})
	}
}

func TestALaneThatFallsIdleLooksForHangingTransactions(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	appender := openAppender(c, c.named("out", 1), kafka.Patience(time.Second))
	mark, err := appender.Claim("lane")
	require.NoError(t, err)
	require.NoError(t, appender.Append(tranche(t, appender, "lane", mark, 5)))
	looks := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeProducers}, Topic: "out", Observe: true, Count: -1})
	await(t, func() bool { return looks.Hits() > 0 })
}

// A transaction that used an id's last epoch would belong to a producer that Kafka forgets.
func TestNoTransactionEndsAProducer(t *testing.T) {
	t.Parallel()
	c := newFake(t, kfake.NumBrokers(1))
	appender := openAppender(c, c.named("out", 1))
	fence := kmsg.NewPtrInitProducerIDRequest()
	fence.TransactionalID, fence.TransactionTimeoutMillis = new("reprise/lane/0"), 1000
	for epoch := int16(0); epoch < math.MaxInt16-25; {
		response, err := fence.RequestWith(t.Context(), c.client)
		require.NoError(t, err)
		require.Zero(t, response.ErrorCode)
		epoch = response.ProducerEpoch
	}
	mark, err := appender.Claim("lane")
	require.NoError(t, err)
	for n := range 60 {
		next := tranche(t, appender, "lane", mark, n)
		require.NoError(t, appender.Append(next))
		mark = next.Mark
	}
	c.awaitValues("out", numbers(0, 60))
	producers := map[int64]bool{}
	for _, record := range c.committed("out") {
		assert.Less(t, record.ProducerEpoch, int16(math.MaxInt16-2))
		producers[record.ProducerID] = true
	}
	assert.Len(t, producers, 3, "one id has had two")
}

func TestASinkThatMayNotReadItsTopicStillWrites(t *testing.T) {
	t.Parallel()
	c := newFake(t)
	hidden := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Resource: c.named("out", 1), Err: kerr.TopicAuthorizationFailed, Count: -1})
	appender := openAppender(c, "out")
	assert.Positive(t, hidden.Hits())
	denied := c.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeProducers}, Topic: "out", Err: kerr.TopicAuthorizationFailed, Count: -1})
	mark, err := appender.Claim("lane")
	require.NoError(t, err)
	require.NoError(t, appender.Append(tranche(t, appender, "lane", mark, 5)))
	assert.Positive(t, denied.Hits())
	c.awaitValues("out", []int{5})
}
