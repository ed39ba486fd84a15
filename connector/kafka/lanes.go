package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/internal/backoff"
	"github.com/reprise-stream/reprise/stream"
)

// lanes is the part of a sink's task that does not depend on the type of its records.
type lanes struct {
	// config is a copy, whose maxRecordBytes is within the topic's.
	config
	rules    rules
	repairs  bool
	log      *slog.Logger
	ctx      context.Context
	cancel   context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex // guards the rest, and what the lanes hold
	claimed map[string]*lane
	// records is reused by every Append.
	records []kgo.Record
}

func openLanes(ctx context.Context, c config, log *slog.Logger, r rules, repairs bool) *lanes {
	c.maxRecordBytes = int(min(int64(c.maxRecordBytes), r.maxRecordBytes))
	l := &lanes{config: c, rules: r, repairs: repairs, log: log, claimed: make(map[string]*lane)}
	l.ctx, l.cancel = context.WithCancel(ctx)
	if repairs {
		l.watching.Go(l.watch)
	}
	return l
}

// check says why the topic would refuse a held record.
func (l *lanes) check(held []byte) error {
	switch size := len(held); {
	case int64(size) > l.rules.maxRecordBytes:
		return fmt.Errorf("it has %d bytes, and the max.message.bytes of topic %s allows %d", size, l.topic, l.rules.maxRecordBytes)
	case size > l.maxRecordBytes:
		return fmt.Errorf("it has %d bytes, and kafka.MaxRecordBytes is %d", size, l.maxRecordBytes)
	case l.rules.needsKeys && !heldHasKey(held):
		return fmt.Errorf("it has no key, and topic %s is compacted", l.topic)
	}
	return nil
}

func (l *lanes) Claim(name string) (stream.Mark, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claimed, err := l.claim(name, true)
	if err != nil {
		return stream.Mark{}, err
	}
	return claimed.mark, nil
}

// Reclaim implements [stream.Reclaimer].
func (l *lanes) Reclaim(name string) (mark stream.Mark, found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claimed, err := l.claim(name, false)
	if err != nil {
		return stream.Mark{}, false, err
	}
	return claimed.mark, claimed.marked, nil
}

// claim gives a lane that has no mark the zero one, if it may be new.
func (l *lanes) claim(name string, mayBeNew bool) (*lane, error) {
	l.drop(name)
	err := l.retry(l.ctx, l.log, "claiming "+name, func(ctx context.Context) error {
		claimed, err := claimLane(ctx, &l.config, l.log, name, l.repairs)
		if err != nil {
			return err
		}
		if mayBeNew && !claimed.marked {
			if err := claimed.transact(ctx, []kgo.Record{l.markRecord(name, stream.Mark{})}); err != nil {
				claimed.close()
				return err
			}
			claimed.marked = true
		}
		l.claimed[name] = claimed
		return nil
	})
	return l.claimed[name], classify(err)
}

func (l *lanes) drop(name string) {
	l.claimed[name].close()
	delete(l.claimed, name)
}

func (l *lanes) markRecord(name string, mark stream.Mark) kgo.Record {
	return kgo.Record{Topic: l.marksTopic, Key: []byte(name), Value: appendMark(nil, mark)}
}

func (l *lanes) Append(tranche stream.Tranche) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claimed := l.claimed[tranche.Lane]
	if claimed != nil && claimed.lowOnEpochs(l.ctx) {
		if claimed, err = l.claim(tranche.Lane, false); err != nil {
			return err
		}
	}
	if claimed == nil || claimed.mark != tranche.Previous {
		return fmt.Errorf("%s is not claimed at position %d", tranche.Lane, tranche.Previous.Position)
	}
	records, err := l.recordsOf(tranche)
	if err != nil {
		return stream.Permanent(err)
	}
	ctx, cancel := context.WithTimeout(l.ctx, l.attemptLimit())
	defer cancel()
	began := time.Now()
	if err := claimed.transact(ctx, records); err != nil {
		// The outcome may be unknown. Only a new claim finds it out, and that is for the
		// engine to make: this task may be the one that was rightly fenced.
		l.drop(tranche.Lane)
		return classify(fmt.Errorf("writing to topic %s: %w", l.topic, err))
	}
	// Resting after a commit, not before, lets the next take all that came meanwhile.
	rest := claimed.pace.restAfter(time.Since(began), len(records))
	defer backoff.Sleep(l.ctx, rest)
	clear(records)
	claimed.mark, l.records = tranche.Mark, records
	if claimed.repairer != nil && claimed.disconnected.Swap(false) {
		// The lane's other id is next, and its last commit may have lost markers. If they
		// cannot be written, that id's next commit stands in for them.
		if err := l.retry(l.ctx, l.log, "checking "+tranche.Lane, claimed.repairer.repair); err != nil && l.ctx.Err() == nil {
			l.log.Warn("cannot make sure that no transaction hangs", "lane", tranche.Lane, "error", err)
		}
	}
	return nil
}

// recordsOf returns a tranche's records, and then its mark.
func (l *lanes) recordsOf(tranche stream.Tranche) ([]kgo.Record, error) {
	records, now := slices.Grow(l.records[:0], len(tranche.Records)+1)[:len(tranche.Records)], time.Now()
	earliest, latest := now.Add(-l.rules.lag), now.Add(l.rules.lead)
	for i, held := range tranche.Records {
		record := &records[i]
		*record = kgo.Record{Topic: l.topic}
		if err := parseHeld(held, record); err != nil {
			return nil, err
		}
		if record.Timestamp.Before(earliest) || record.Timestamp.After(latest) { // as is the zero time
			record.Timestamp = now
		}
	}
	return append(records, l.markRecord(tranche.Lane, tranche.Mark)), nil
}

// watch repairs the lanes that have fallen idle, whose last commit no Append will check.
func (l *lanes) watch() {
	for backoff.Sleep(l.ctx, l.grace()) {
		l.mu.Lock()
		for name, claimed := range l.claimed {
			if !claimed.committed.IsZero() && time.Since(claimed.committed) >= l.grace() {
				l.repairIdle(name, claimed)
			}
		}
		l.mu.Unlock()
	}
}

// repairIdle tries once, so that an Append need not wait out an outage twice.
func (l *lanes) repairIdle(name string, claimed *lane) {
	ctx, cancel := context.WithTimeout(l.ctx, l.attemptLimit())
	defer cancel()
	if err := claimed.repairer.repair(ctx); err == nil {
		claimed.committed = time.Time{}
	} else if l.ctx.Err() == nil {
		l.log.Warn("cannot make sure that no transaction hangs", "lane", name, "error", err)
	}
}

func (l *lanes) Close() error {
	l.cancel()
	l.watching.Wait()
	for _, claimed := range l.claimed {
		claimed.close()
	}
	return nil
}
