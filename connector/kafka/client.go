package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reprise-stream/reprise/internal/backoff"
	"github.com/reprise-stream/reprise/stream"
)

// metadataAge is the least time between two requests for metadata. The client makes
// one before it sends a refused batch again, so its default of 5 s would be a stall.
const metadataAge = 10 * time.Millisecond

func retryDelay(tries int) time.Duration {
	return backoff.Delay(5*time.Millisecond, 500*time.Millisecond, tries)
}

func (c *config) connect(more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.brokers...), kgo.ClientID("reprise"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(metadataAge), kgo.RetryBackoffFn(retryDelay),
		// Few, so that the cause comes back to where it can be logged.
		kgo.RequestRetries(3),
	}
	if c.tls != nil {
		options = append(options, kgo.DialTLSConfig(c.tls))
	}
	if c.sasl != nil {
		options = append(options, kgo.SASL(c.sasl))
	}
	client, err := kgo.NewClient(append(options, more...)...)
	return client, stream.Permanent(err)
}

// A permanentError is an error that waiting cannot cure.
type permanentError struct{ error }

func (p permanentError) Unwrap() error { return p.error }

func permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

func isPermanent(err error) bool {
	// This is how crypto/tls reports the peer's alerts.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return true
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok && slices.Contains([]*kerr.Error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.InvalidTransactionTimeout, kerr.InvalidTopicException,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
		kerr.PolicyViolation, kerr.UnsupportedVersion,
	}, code) {
		return true
	}
	return errors.As(err, new(permanentError)) || errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}

// classify makes an error end the job if a restart of the task would only repeat it.
func classify(err error) error {
	if isPermanent(err) {
		return stream.Permanent(err)
	}
	return err
}

// A missingTopic is an error that only a little waiting can cure.
type missingTopic string

func (m missingTopic) Error() string { return fmt.Sprintf("topic %s does not exist", string(m)) }

// An outage is a run of failures.
type outage struct {
	since time.Time
	tries int
	// missingSince is when the latest failures began to be of a missing topic, or zero.
	missingSince time.Time
}

// record notes a failure, and returns nil if it is worth trying again.
func (o *outage) record(c *config, err error) error {
	o.tries++
	if o.tries == 1 {
		o.since = time.Now()
	}
	// Brokers that come back from an outage take a moment to learn of their topics.
	missing := errors.As(err, new(missingTopic))
	if !missing {
		o.missingSince = time.Time{}
	} else if o.missingSince.IsZero() {
		o.missingSince = time.Now()
	}
	switch {
	case isPermanent(err):
		return err
	case missing && time.Since(o.missingSince) >= c.grace():
		return permanentError{err}
	case !missing && time.Since(o.since) >= c.outageLimit:
		return fmt.Errorf("%w, which has lasted for %v at %s", err, c.outageLimit, strings.Join(c.brokers, ","))
	}
	return nil
}

// grace is how long a healthy broker may be behind the others.
func (c *config) grace() time.Duration { return min(c.outageLimit, 5*time.Second) }

// attemptLimit is the time for one attempt at anything, which a short outage limit must
// not make too short for a healthy broker.
func (c *config) attemptLimit() time.Duration { return max(c.outageLimit, 10*time.Second) }

// retry repeats an attempt until it succeeds or the outage limit is reached.
func (c *config) retry(ctx context.Context, log *slog.Logger, doing string, attempt func(context.Context) error) error {
	var failures outage
	for {
		limited, cancel := context.WithTimeout(ctx, c.attemptLimit())
		err := attempt(limited)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := failures.record(c, fmt.Errorf("%s: %w", doing, err)); err != nil {
			return err
		}
		if failures.tries == 1 {
			log.Warn("waiting for Kafka", "while", doing, "error", err)
		}
		if !backoff.Sleep(ctx, retryDelay(failures.tries)) {
			return ctx.Err()
		}
	}
}

// classifyAtOpen classifies a failure to open. If the job has never reached a checkpoint
// the address is probably wrong, and restarts would only keep that from the user.
func classifyAtOpen(instance stream.Instance, err error) error {
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w; the broker hangs up, so check the address, kafka.TLS and kafka.SASL", err)
	}
	if instance.Restored == 0 && !errors.Is(err, context.Canceled) {
		return stream.Permanent(err)
	}
	return classify(err)
}

// A topicInfo is what the cluster says of a topic.
type topicInfo struct {
	id       [16]byte
	internal bool
	// leaders holds a broker's number for each partition, or noLeader.
	leaders []int32
	// replicas is how many the least replicated partition has.
	replicas int
}

const noLeader = -1

// describe returns those of the topics that exist or, given none, all.
func describe(ctx context.Context, client *kgo.Client, names ...string) (map[string]topicInfo, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	topics := make(map[string]topicInfo)
	for _, topic := range response.Topics {
		if topic.Topic == nil || topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", *topic.Topic, err)
		}
		leaders, replicas := slices.Repeat([]int32{noLeader}, len(topic.Partitions)), 0
		for i, partition := range topic.Partitions {
			if i == 0 || len(partition.Replicas) < replicas {
				replicas = len(partition.Replicas)
			}
			if partition.Partition >= 0 && int(partition.Partition) < len(leaders) {
				leaders[partition.Partition] = partition.Leader
			}
		}
		topics[*topic.Topic] = topicInfo{topic.TopicID, topic.IsInternal, leaders, replicas}
	}
	return topics, nil
}

// describeOne is describe for a topic that must exist.
func describeOne(ctx context.Context, client *kgo.Client, name string) (topicInfo, error) {
	topics, err := describe(ctx, client, name)
	if err == nil && len(topics[name].leaders) == 0 {
		err = missingTopic(name)
	}
	return topics[name], err
}
