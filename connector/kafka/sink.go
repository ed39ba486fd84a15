package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/stream"
)

// Sink writes each record to a topic as a JSON value without a key.
func Sink[T any](brokers []string, topic string, options ...Option) stream.Sink[T] {
	return SinkOf(brokers, topic, Values(JSON[T]()), options...)
}

// SinkOf writes to a topic, which must exist, in either commit mode. A key goes to the
// partition that Java's producer would choose. A record's timestamp is its event time;
// if it has none, or one that Kafka would refuse, it is the time of writing.
func SinkOf[T any](brokers []string, topic string, layout Layout[T], options ...Option) stream.Sink[T] {
	c, err := configure(sinkRole, brokers, topic, options)
	if layout.encode == nil {
		err = errors.Join(err, errors.New("its Layout lacks a function to encode with"))
	}
	return &sink[T]{c, layout, err}
}

type sink[T any] struct {
	*config
	layout  Layout[T]
	mistake error
}

func (s *sink[T]) Open(ctx context.Context, instance stream.Instance) (stream.Writer[T], error) {
	if s.mistake != nil {
		return nil, stream.Permanent(s.mistake)
	}
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	a := &appender[T]{sink: s, ctx: ctx, log: instance.Logger, lanes: make(map[string]*lane)}
	err = s.persist(ctx, instance.Logger, "opening topic "+s.topic, func(ctx context.Context) (err error) {
		if _, err := describeOne(ctx, client, s.topic); err != nil {
			return err
		}
		if a.mends, err = canMend(ctx, client); err != nil {
			return err
		}
		return provideMarks(ctx, client, s.marksTopic)
	})
	client.Close()
	if err != nil {
		return nil, atOpen(instance, err)
	}
	return stream.Appending(a), nil
}

type appender[T any] struct {
	*sink[T]
	ctx   context.Context
	log   *slog.Logger
	lanes map[string]*lane
	mends bool
	// records is reused by every Append.
	records []kgo.Record
}

func (a *appender[T]) Encode(dst []byte, record *T, at time.Time) ([]byte, error) {
	longer, err := a.layout.encode(dst, record, at)
	if size := len(longer) - len(dst); err == nil && size > a.maxRecordBytes {
		err = fmt.Errorf("it has %d bytes, and kafka.MaxRecordBytes is %d", size, a.maxRecordBytes)
	}
	if err != nil {
		return dst, stream.Reject(err)
	}
	return longer, nil
}

func (a *appender[T]) Claim(name string) (stream.Mark, error) {
	a.lanes[name].close()
	delete(a.lanes, name)
	err := a.persist(a.ctx, a.log, "claiming "+name, func(ctx context.Context) error {
		claimed, err := claimLane(ctx, a.config, a.log, name, a.mends)
		if err == nil {
			a.lanes[name] = claimed
		}
		return err
	})
	if err != nil {
		return stream.Mark{}, verdict(err)
	}
	return a.lanes[name].mark, nil
}

// maxLead is how far a timestamp may lie ahead. Brokers refuse more than an hour by
// default, and a refused record would fail every attempt at its tranche.
const maxLead = 50 * time.Minute

func (a *appender[T]) Append(tranche stream.Tranche) error {
	claimed := a.lanes[tranche.Lane]
	if claimed == nil || claimed.mark != tranche.Previous {
		return fmt.Errorf("%s is not claimed at position %d", tranche.Lane, tranche.Previous.Position)
	}
	records, now := slices.Grow(a.records[:0], len(tranche.Records)+1)[:len(tranche.Records)+1], time.Now()
	latest := now.Add(maxLead)
	for i, held := range tranche.Records {
		record := &records[i]
		*record = kgo.Record{Topic: a.topic}
		if err := parseHeld(held, record); err != nil {
			return stream.Permanent(err)
		}
		if record.Timestamp.IsZero() || record.Timestamp.After(latest) {
			record.Timestamp = now
		}
	}
	records[len(records)-1] = kgo.Record{Topic: a.marksTopic, Key: []byte(tranche.Lane), Value: appendMark(nil, tranche.Mark)}

	ctx, cancel := context.WithTimeout(a.ctx, a.attemptLimit())
	defer cancel()
	if err := claimed.transact(ctx, records); err != nil {
		// The outcome may be unknown. Only a new claim finds it out, and that is for the
		// engine to make: this task may be the one that was rightly fenced.
		claimed.close()
		delete(a.lanes, tranche.Lane)
		return verdict(fmt.Errorf("writing to topic %s: %w", a.topic, err))
	}
	clear(records)
	claimed.mark, a.records = tranche.Mark, records
	if claimed.mender != nil && claimed.cutOff.Swap(false) {
		// The lane's other id is next, and its last commit may have lost markers. If they
		// cannot be written, that id's next commit stands in for them.
		if err := a.persist(a.ctx, a.log, "checking "+tranche.Lane, claimed.mender.mend); err != nil && a.ctx.Err() == nil {
			a.log.Warn("cannot make sure that no transaction hangs", "error", err)
		}
	}
	return nil
}

func (a *appender[T]) Close() error {
	for _, claimed := range a.lanes {
		claimed.close()
	}
	return nil
}
