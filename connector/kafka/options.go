package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
)

// An Option adjusts a source or a sink. One that is given to the wrong kind, or has a
// bad value, ends the job when it starts.
type Option struct {
	name  string
	only  role
	apply func(*config) error
}

type role string

const (
	either     role = ""
	sourceRole role = "source"
	sinkRole   role = "sink"
)

const defaultMarksTopic = "reprise-marks"

type config struct {
	brokers     []string
	topic       string
	tls         *tls.Config
	sasl        sasl.Mechanism
	outageLimit time.Duration

	pattern           *regexp.Regexp
	start             start
	group             string
	bounded, skipLost bool
	discoverEvery     time.Duration

	marksTopic         string
	transactionTimeout time.Duration
	maxRecordBytes     int
}

// start says where a new job begins. Its zero value is the oldest record.
type start struct {
	option  string
	time    time.Time
	offsets map[int32]int64
}

const (
	startAtEnd     = "StartAtEnd"
	startAtTime    = "StartAtTime"
	startAtOffsets = "StartAtOffsets"
	startAtGroup   = "StartAtGroup"
)

func configure(kind role, brokers []string, topic string, options []Option) (*config, error) {
	c := &config{
		topic: topic, outageLimit: time.Minute, discoverEvery: 10 * time.Second,
		marksTopic: defaultMarksTopic, transactionTimeout: 10 * time.Second, maxRecordBytes: 1_000_000,
	}
	// Kafka's own tools take the list as one string.
	for _, list := range brokers {
		c.brokers = append(c.brokers, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
	}
	var errs []error
	for _, option := range options {
		if option.apply == nil {
			errs = append(errs, errors.New("an option is the zero Option"))
		} else if option.only != either && option.only != kind {
			errs = append(errs, fmt.Errorf("kafka.%s is an option of a %s, not of a %s", option.name, option.only, kind))
		} else if err := option.apply(c); err != nil {
			errs = append(errs, fmt.Errorf("kafka.%s: %w", option.name, err))
		}
	}
	return c, errors.Join(append(errs, c.check(kind))...)
}

func (c *config) check(kind role) error {
	switch {
	case len(c.brokers) == 0:
		return errors.New("no brokers are given")
	case slices.ContainsFunc(c.brokers, func(broker string) bool { return strings.Contains(broker, "://") }):
		return errors.New("write each broker as host:port, without a scheme; kafka.TLS and kafka.SASL choose the protocol")
	case c.start.option == startAtGroup && c.group == "":
		return errors.New("kafka.StartAtGroup needs kafka.Group")
	case c.start.option == startAtOffsets && c.pattern != nil:
		return errors.New("kafka.StartAtOffsets is for one topic, not for kafka.Pattern")
	case kind == sinkRole && c.topic == c.marksTopic:
		return fmt.Errorf("topic %s cannot hold both output and marks", c.topic)
	case c.pattern != nil:
		return nil
	}
	return checkTopic(c.topic)
}

func checkTopic(name string) error {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || name == "." || name == ".." || len(name) > 249 || strings.Trim(name, legal) != "" {
		return fmt.Errorf("%q is no topic's name, which has up to 249 letters, digits, dots, underscores and hyphens", name)
	}
	return nil
}

func atLeast(least, d time.Duration) error {
	if d < least {
		return fmt.Errorf("%v is less than %v", d, least)
	}
	return nil
}

// TLS encrypts the connections. A nil config trusts the system's authorities.
func TLS(settings *tls.Config) Option {
	return Option{"TLS", either, func(c *config) error {
		c.tls = cmp.Or(settings.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
		return nil
	}}
}

// SASL logs in. The packages under github.com/twmb/franz-go/pkg/sasl make mechanisms
// for PLAIN, SCRAM, OAUTHBEARER and AWS_MSK_IAM.
func SASL(mechanism sasl.Mechanism) Option {
	return Option{"SASL", either, func(c *config) error {
		c.sasl = mechanism
		if mechanism == nil {
			return errors.New("the mechanism is nil")
		}
		return nil
	}}
}

// Patience sets how long Kafka may be out of reach before the task restarts. The
// default is a minute.
func Patience(limit time.Duration) Option {
	return Option{"Patience", either, func(c *config) error { c.outageLimit = limit; return atLeast(time.Millisecond, limit) }}
}

// Pattern makes a source's topic a regular expression. It reads every topic whose
// whole name matches, later ones too, except Kafka's internal ones and reprise-marks.
func Pattern() Option {
	return Option{"Pattern", sourceRole, func(c *config) (err error) {
		if c.pattern, err = regexp.Compile(c.topic); err == nil {
			c.pattern, err = regexp.Compile("^(?:" + c.topic + ")$")
		}
		return err
	}}
}

// DiscoverEvery sets how often a source looks for new partitions and topics. The
// default is 10 s.
func DiscoverEvery(interval time.Duration) Option {
	return Option{"DiscoverEvery", sourceRole, func(c *config) error { c.discoverEvery = interval; return atLeast(metadataAge, interval) }}
}

// Bounded makes a source end after what is committed when it starts.
func Bounded() Option {
	return Option{"Bounded", sourceRole, func(c *config) error { c.bounded = true; return nil }}
}

// Group makes a source commit the offsets of each completed checkpoint to a consumer
// group, for the tools that show lag. Recovery never reads them. The source does not
// join the group, which must have no members.
func Group(name string) Option {
	return Option{"Group", sourceRole, func(c *config) error {
		c.group = name
		if name == "" {
			return errors.New("the name is empty")
		}
		return nil
	}}
}

// SkipLost makes a source go on, with a warning in the log, when Kafka no longer has
// the records that it was to read next. By default that ends the job.
func SkipLost() Option {
	return Option{"SkipLost", sourceRole, func(c *config) error { c.skipLost = true; return nil }}
}

// StartAtEnd makes a new job skip what is committed already. By default it starts at
// the oldest record. A job with a checkpoint goes on from there, and a partition that
// appears later is read from its beginning, whatever the start.
func StartAtEnd() Option { return startOption(start{option: startAtEnd}) }

// StartAtTime makes a new job start each partition at its first record with a timestamp
// at or after t, or at its end if it has none.
func StartAtTime(t time.Time) Option { return startOption(start{option: startAtTime, time: t}) }

// StartAtOffsets makes a new job start at offsets, by partition. The other partitions
// start at their oldest record.
func StartAtOffsets(offsets map[int32]int64) Option {
	return startOption(start{option: startAtOffsets, offsets: maps.Clone(offsets)})
}

// StartAtGroup makes a new job start at the offsets of its [Group], to take over from
// another consumer. Partitions without one start at their oldest record.
func StartAtGroup() Option { return startOption(start{option: startAtGroup}) }

func startOption(at start) Option {
	return Option{at.option, sourceRole, func(c *config) error {
		if c.start.option != "" {
			return fmt.Errorf("the source has kafka.%s already", c.start.option)
		}
		c.start = at
		for partition, offset := range at.offsets {
			if offset < 0 {
				return fmt.Errorf("partition %d has the negative offset %d", partition, offset)
			}
		}
		return nil
	}}
}

// MarksTopic names the compacted topic in which a sink stores how far it has written.
// Any number of jobs can share one. The default is reprise-marks. A job that does not
// find there the marks that its checkpoint needs stops in doubt.
func MarksTopic(name string) Option {
	return Option{"MarksTopic", sinkRole, func(c *config) error { c.marksTopic = name; return checkTopic(name) }}
}

// TransactionTimeout sets when Kafka aborts a sink's transaction, and so how long one
// that a dead job left open holds up readers. It must allow for writing 8 MiB, but has
// nothing to do with checkpoints. The default is 10 s.
func TransactionTimeout(limit time.Duration) Option {
	return Option{"TransactionTimeout", sinkRole, func(c *config) error {
		c.transactionTimeout = limit
		return atLeast(100*time.Millisecond, limit)
	}}
}

// MaxRecordBytes sets the size, with key and headers, above which a sink's record is a
// bad one. The default is 1,000,000. A lower max.message.bytes of the topic applies too,
// if the sink may read the topic's settings.
func MaxRecordBytes(limit int) Option {
	return Option{"MaxRecordBytes", sinkRole, func(c *config) error {
		c.maxRecordBytes = limit
		if limit < 1<<10 || limit > 16<<20 {
			return fmt.Errorf("%d is not between 1 KiB and 16 MiB", limit)
		}
		return nil
	}}
}
