package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A topic is one that a sink writes to.
type topic struct {
	name     string
	replicas int
	// settings is empty if the sink may not read them.
	settings map[string]string
}

func readTopic(ctx context.Context, client *kgo.Client, name string) (topic, error) {
	info, err := describeOne(ctx, client, name)
	t := topic{name: name, replicas: info.replicas, settings: map[string]string{}}
	if err != nil {
		return t, err
	}
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, name)
	if err != nil {
		return t, fmt.Errorf("reading the settings of topic %s: %w", name, err)
	}
	settings, err := described.On(name, nil)
	if err = errors.Join(err, settings.Err); err != nil {
		return t, fmt.Errorf("reading the settings of topic %s: %w", name, err)
	}
	for _, setting := range settings.Configs {
		t.settings[setting.Key] = setting.MaybeValue()
	}
	return t, nil
}

// readOutput does without the settings if it must.
func readOutput(ctx context.Context, client *kgo.Client, name string) (topic, error) {
	t, err := readTopic(ctx, client, name)
	if t.replicas > 0 && errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = nil
	}
	return t, err
}

func (t topic) number(setting string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(t.settings[setting], 10, 64); err == nil {
		return n
	}
	return otherwise
}

// inSync is how many replicas have a write when it is acknowledged, at least.
func (t topic) inSync() int { return min(int(t.number("min.insync.replicas", 1)), t.replicas) }

// rules say which records a topic takes. One that it refused would fail every attempt at
// its tranche, so the sink applies them first.
type rules struct {
	needsKeys      bool
	maxRecordBytes int64
	// lead and lag are how far a timestamp may be from the time of writing.
	lead, lag time.Duration
}

func (t topic) rules() rules {
	// The margin is for clocks that differ.
	limit := func(setting string) time.Duration {
		const longest = math.MaxInt64 / int64(time.Millisecond)
		d := time.Duration(min(t.number(setting, t.number("message.timestamp.difference.max.ms", longest)), longest)) * time.Millisecond
		return d - min(d/6, 10*time.Minute)
	}
	return rules{
		needsKeys:      strings.Contains(t.settings["cleanup.policy"], "compact"),
		maxRecordBytes: max(t.number("max.message.bytes", math.MaxInt32)-batchOverhead, 1),
		// Brokers refuse more than an hour by default.
		lead: min(limit("message.timestamp.after.max.ms"), 50*time.Minute), lag: limit("message.timestamp.before.max.ms"),
	}
}

// safeReplicas is what Kafka gives its own topic of transactions. To ask for no more also
// keeps a topic that is being moved, and has extra replicas, from seeming better off.
const safeReplicas = 3

// ensureMarksTopic makes the topic of marks unless it is there, and checks that it keeps them
// as safely as the output is kept.
func ensureMarksTopic(ctx context.Context, client *kgo.Client, name string, output topic) error {
	marks, err := readTopic(ctx, client, name)
	if errors.As(err, new(missingTopic)) {
		if err := createMarks(ctx, kadm.NewClient(client), name, output); err != nil {
			return fmt.Errorf("creating topic %s, with one partition and cleanup.policy=compact: %w", name, err)
		}
		marks, err = readTopic(ctx, client, name)
	}
	const unclean = "unclean.leader.election.enable"
	switch policy := marks.settings["cleanup.policy"]; {
	case err != nil:
		return err
	case strings.Contains(policy, "delete"):
		return permanentf("topic %s has cleanup.policy=%s, so Kafka would delete the sink's marks; set it to compact", name, policy)
	case marks.replicas < min(output.replicas, safeReplicas):
		return permanentf("topic %s has %d replicas and topic %s has %d, so the sink's marks are less safe than its output; "+
			"add replicas with kafka-reassign-partitions.sh", name, marks.replicas, output.name, output.replicas)
	case marks.inSync() < min(output.inSync(), marks.replicas):
		return permanentf("the sink's marks are less safe than its output; set min.insync.replicas=%d on topic %s", output.inSync(), name)
	case marks.settings[unclean] == "true" && output.settings[unclean] == "false":
		return permanentf("the sink's marks are less safe than its output; set %s=false on topic %s", unclean, name)
	}
	return nil
}

// createMarks goes beyond what this output needs, since other sinks will share the topic.
func createMarks(ctx context.Context, admin *kadm.Client, name string, output topic) error {
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	replicas := max(output.replicas, min(len(brokers), safeReplicas))
	inSync := strconv.Itoa(max(output.inSync(), min(replicas, safeReplicas)-1))
	// A new lane reads the whole topic, so it is kept as small as the cluster's policy lets
	// it be. Confluent Cloud wants segments of 50 MiB or more.
	for _, settings := range []map[string]*string{
		{"min.insync.replicas": &inSync, "segment.bytes": new("8388608"), "delete.retention.ms": new("600000"), "unclean.leader.election.enable": new("false")},
		{"min.insync.replicas": &inSync, "segment.bytes": new("52428800"), "delete.retention.ms": new("600000")},
		{},
	} {
		settings["cleanup.policy"] = new("compact")
		_, err = admin.CreateTopic(ctx, 1, int16(replicas), settings, name)
		if !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig) {
			break
		}
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}
