// Package source is the step that reads splits or pushes, logs each read, and dates the records.
package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/meter"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// State is what a source's task keeps.
type State struct {
	// Splits includes those of other tasks. So a split keeps its first slot, even
	// if the source lists it under another after a restart.
	Splits        []SplitState
	Listed, Final bool
}

// SplitState is how far a split has been read. Only its owner's counts.
type SplitState struct {
	Name        string
	Slot        int
	Position    []byte
	Watermark   int64
	Ended, Idle bool
}

// A read may have usualReadRecords: enough to spread the cost of a log entry and a watermark,
// few enough to keep a turn short. Where records are very cheap it grows to maxReadRecords.
const usualReadRecords, maxReadRecords = 256, 1024

// A source is the first step of its chain. Apply is deterministic and changes
// only what is kept; Poll, in poll.go, makes every choice that timing affects.
type source[T any] struct {
	c      *operator.Context
	reader Reader[T]
	cancel context.CancelFunc
	time   EventTime[T]
	handle operator.Handler[T]
	events *encoding.Codec[Read]

	splits        []*split[T]
	known         map[string]*split[T]
	active        []*split[T] // this task's, and not ended
	listed, final bool
	// begun says that the job has had a listing, perhaps in another shape.
	begun bool
	// unacknowledged is the positions in the checkpoints that have not completed.
	unacknowledged []positions

	batch  Batch[T]
	filled bool                // Poll has read the batch that the next Apply is about
	polled Read                // the next Apply's event, if filled
	from   *split[T]           // the batch's split
	all    []operator.Selected // selects a whole batch
	clock  eventClock          // that of the batch's split

	// leftover is the unconfirmed time with which the last split ended.
	leftover unconfirmed

	polling
}

type split[T any] struct {
	SplitState
	suspect int64 // as in eventClock
	index   int
	reader  SplitReader[T] // nil until the split is first read

	endedHere  bool // this task saw the end
	caughtUp   bool // a live read has given all that the split held when it was opened
	drained    bool // the reader has reported the end
	quiet      bool // the last read found the split caught up
	quietSince time.Duration
	// backlog, if known, is what it holds while it has no reader.
	backlog *meter.Backlog
}

// Open returns the hooks of a source step. Its eventTime may be nil.
func Open[T any](c *operator.Context, taskState operator.TaskState[State], eventTime *EventTime[T],
	open func(ctx context.Context, known func() []SplitState) (Reader[T], error),
) (_ operator.Hooks, err error) {
	s := &source[T]{c: c, events: readCodec(), known: make(map[string]*split[T])}
	s.announced, s.leftover.at = task.MinTime, task.MinTime
	if eventTime != nil {
		s.time, s.handle = *eventTime, eventTime.timestampAssigner(c, &s.clock)
	} else {
		s.handle = operator.Readers[T](c, 0)
	}
	s.restore(taskState.Open(c, func() State { return s.withUnconfirmed(s.state()) }))
	ctx, cancel := context.WithCancel(c.Lifetime)
	s.cancel = cancel
	if s.reader, err = open(ctx, func() []SplitState { return s.state().Splits }); err != nil {
		cancel()
		return operator.Hooks{}, c.ConnectorError(err)
	}
	if err := s.recheckListing(); err != nil {
		return operator.Hooks{}, c.ConnectorError(errors.Join(err, s.close()))
	}
	if c.Head().Ended() {
		s.announce(task.MaxTime)
	}
	if reader, ok := s.reader.(backlogger); ok {
		c.Meter.OnBacklog(func() *meter.Backlog { return s.measureBacklog(reader) })
	}
	hooks := operator.Hooks{Inlet: s, Close: s.close}
	if reader, ok := s.reader.(acknowledger); ok {
		if acknowledge := reader.Acknowledge(); acknowledge != nil {
			hooks.Prepare, hooks.Completed = s.notePositions, func(epoch task.Epoch) { s.acknowledge(epoch, acknowledge) }
		}
	}
	return hooks, nil
}

type positions struct {
	epoch   task.Epoch
	bySplit map[string][]byte
}

// maxUnacknowledged bounds what is remembered while checkpoints keep failing.
const maxUnacknowledged = 16

func (s *source[T]) notePositions(epoch task.Epoch) func() error {
	now := positions{epoch, make(map[string][]byte)}
	for _, sp := range s.splits {
		if sp.reader != nil {
			now.bySplit[sp.Name] = sp.reader.Position(nil)
		} else if sp.endedHere && sp.Position != nil {
			now.bySplit[sp.Name] = sp.Position
		}
	}
	s.unacknowledged = append(s.unacknowledged[max(0, len(s.unacknowledged)+1-maxUnacknowledged):], now)
	return nil
}

func (s *source[T]) acknowledge(epoch task.Epoch, to func(map[string][]byte)) {
	if i := slices.IndexFunc(s.unacknowledged, func(p positions) bool { return p.epoch == epoch }); i >= 0 {
		to(s.unacknowledged[i].bySplit)
		s.unacknowledged = slices.Delete(s.unacknowledged, 0, i+1)
	}
}

func (s *source[T]) state() State {
	state := State{Listed: s.listed, Final: s.final, Splits: make([]SplitState, len(s.splits))}
	for i, sp := range s.splits {
		if sp.reader != nil {
			sp.Position = sp.reader.Position(nil)
		}
		state.Splits[i] = sp.SplitState
	}
	return state
}

// restore takes each split as its former owner left it. After a change of shape
// the source lists again, and every split counts as active until it proves idle.
func (s *source[T]) restore(former []State) {
	reshaped := s.c.Restored.Reshaped
	for subtask, state := range former {
		for _, saved := range state.Splits {
			if strings.HasPrefix(saved.Name, suspectPrefix) {
				s.restoreUnconfirmed(saved, !reshaped || s.c.Owns(subtask))
				continue
			}
			sp := s.known[saved.Name]
			if sp == nil {
				sp = s.add(Split{Name: saved.Name, Slot: saved.Slot})
			}
			if !reshaped || int(uint(saved.Slot)%uint(len(former))) == subtask {
				sp.SplitState = saved
				sp.Idle = saved.Idle && !reshaped
			}
		}
		s.begun = s.begun || state.Listed || len(state.Splits) > 0
		s.listed, s.final = state.Listed && !reshaped, state.Final && !reshaped
	}
	for _, sp := range s.splits {
		if s.c.Owns(sp.Slot) && !sp.Ended {
			s.active = append(s.active, sp)
		}
	}
}

func (s *source[T]) add(found Split) *split[T] {
	sp := &split[T]{SplitState: SplitState{Name: found.Name, Slot: found.Slot, Watermark: task.MinTime}, suspect: task.MinTime, index: len(s.splits)}
	s.splits, s.known[found.Name] = append(s.splits, sp), sp
	return sp
}

func (s *source[T]) Reads() bool { return true }

var errBadRead = errors.New("the causal log holds a read that this source cannot have made")

func (s *source[T]) Apply(event []byte) bool {
	r := s.polled
	if !s.filled {
		if err := encoding.Whole(s.events.Decode(event, &r, nil)); err != nil || !s.plausible(&r) {
			s.c.Fail(errors.Join(errBadRead, err))
			return true
		}
	}
	switch r.Kind {
	case ReadListing:
		s.list(r.Found, r.Last)
	case ReadChanges:
		s.list(r.Found[:r.Split], r.Last)
		s.resume(r.Found[r.Split:][:r.Count])
		s.forget(r.Found[r.Split+r.Count:])
	case ReadLoaded:
		s.c.Head().Loaded(task.Start(r.Sum))
	case ReadIdle:
		s.splits[r.Split].Idle = true
	case ReadAdvance:
		s.advance(r.By)
	case ReadRecords, ReadLogged:
		if !s.filled && !s.reread(&r) {
			return s.c.Failed()
		}
		s.deliver(s.splits[r.Split], &r)
	}
	s.progress()
	return true
}

func (s *source[T]) plausible(r *Read) bool {
	if r.Kind == ReadListing || r.Kind == ReadAdvance || r.Kind == ReadLoaded {
		return true
	}
	if r.Kind == ReadChanges {
		return r.Split >= 0 && r.Split <= len(r.Found) && r.Count >= 0 && r.Count <= len(r.Found)-r.Split
	}
	return (r.Kind < ReadAdvance || r.Kind == ReadLogged) && r.Split >= 0 && r.Split < len(s.splits) && !s.splits[r.Split].Ended &&
		r.Count >= 0 && r.Count <= maxReadRecords
}

// reread fills the batch with the records of a logged read. It returns false if
// they have not all arrived, and carries on when it is called again.
func (s *source[T]) reread(r *Read) bool {
	sp := s.splits[r.Split]
	s.batch.Limit, s.batch.Replaying, s.batch.Logged = r.Count, true, r.Logged
	// What was logged is read once, even if it gave no record, since it can move the position.
	if len(r.Logged) > 0 && !s.read(sp) {
		return false
	}
	for len(r.Logged) == 0 && len(s.batch.Records) < r.Count && !sp.drained {
		before := len(s.batch.Records)
		if !s.read(sp) || len(s.batch.Records) == before && !sp.drained {
			return false
		}
	}
	if len(s.batch.Records) != r.Count || s.batch.sum() != r.Sum {
		place := "its end"
		if len(s.batch.Records) > 0 {
			place = sp.reader.Place(s.batch.Offset(0))
		}
		s.c.Fail(fmt.Errorf("split %q has changed: the %d records from %s are not those that were read before the failure",
			sp.Name, r.Count, place))
		return false
	}
	return true
}

// read adds to the batch, and returns false if the task has failed.
func (s *source[T]) read(sp *split[T]) bool {
	var err error
	if sp.reader == nil {
		var reader SplitReader[T]
		if reader, err = s.reader.OpenSplit(sp.Name, sp.Position); err == nil {
			sp.reader = reader
			s.opened++
		}
	}
	if err == nil {
		err = sp.reader.Read(&s.batch)
	}
	if err == nil {
		err = s.batch.check(sp.Name)
	}
	if err != nil {
		s.c.FailConnector(err)
		return false
	}
	sp.drained = s.batch.Ended
	return true
}

func (s *source[T]) deliver(sp *split[T], r *Read) {
	head, records, bad := s.c.Head(), s.batch.Records, s.batch.Bad
	s.c.Env.Count(plan.RecordsRead, int64(len(records)))
	if len(records) > 0 || r.Promised {
		sp.Idle = false
		head.MarkActive()
	}
	s.from = sp
	head.SetOrigin(s)
	s.clock = eventClock{Latest: operator.Later(sp.Watermark, int64(s.time.Delay)), Suspect: sp.suspect}
	for i := len(s.all); i < len(records); i++ {
		s.all = append(s.all, operator.Selected{At: task.MinTime, Index: int32(i % usualReadRecords), Origin: int32(i)})
	}
	next := 0
	for _, record := range bad {
		if record.Index >= next {
			s.forward(next, record.Index)
			s.c.Cursor().Selected, next = s.all[record.Index], record.Index+1
			s.c.Reject(record.Text, record.Cause)
		}
	}
	s.forward(next, len(records))
	head.SetOrigin(nil)
	if !s.time.SourceOnly {
		sp.Watermark, sp.suspect = max(sp.Watermark, operator.Later(s.clock.Latest, -int64(s.time.Delay))), s.clock.Suspect
	}
	if r.Promised {
		sp.Watermark = max(sp.Watermark, r.Watermark)
	}
	s.batch.reset()
	s.filled = false
	if r.Last {
		s.end(sp)
	}
}

// forward hands on some records of a read. Each batch counts its own from 0, which spares later steps renumbering them.
func (s *source[T]) forward(from, to int) {
	for from < to {
		first := from - from%usualReadRecords
		end := min(to, first+usualReadRecords)
		operator.Forward(s.c, operator.Batch[T]{Records: s.batch.Records[first:], Selection: s.all[from:end]}, s.handle)
		from = end
	}
}

func (s *source[T]) offset() int64 { return s.batch.Offset(int(s.c.Cursor().Origin)) }

func (s *source[T]) Place() string { return s.from.reader.Place(s.offset()) }

func (s *source[T]) Position() (split string, offset int64) { return s.from.Name, s.offset() }

func (s *source[T]) end(sp *split[T]) {
	sp.Ended, sp.endedHere = true, true
	s.confirmAcrossSplits(sp)
	s.active = slices.DeleteFunc(s.active, func(other *split[T]) bool { return other == sp })
	s.closeSplit(sp)
}

func (s *source[T]) closeSplit(sp *split[T]) {
	sp.backlog = nil
	if reader := sp.reader; reader != nil {
		sp.reader, sp.Position = nil, reader.Position(nil)
		s.opened--
		if err := reader.Close(); err != nil {
			s.c.FailConnector(err)
		}
	}
}

// progress tells the chain the watermark of all the splits. The slowest active
// split sets the watermark. If none is active the fastest does, so that the result
// does not depend on which went idle last.
func (s *source[T]) progress() {
	head := s.c.Head()
	if s.final && len(s.active) == 0 {
		s.announce(task.MaxTime)
		head.End()
		return
	}
	slowest, idle := task.MaxTime, true
	for _, sp := range s.active {
		if !sp.Idle {
			slowest, idle = min(slowest, sp.Watermark), false
		}
	}
	if idle {
		slowest = s.fastest()
		head.MarkIdle()
	} else {
		head.MarkActive()
	}
	head.RaiseWatermark(slowest)
}

// fastest starts from the chain's watermark, since the split that set it may be forgotten.
func (s *source[T]) fastest() int64 {
	fastest := s.c.Head().Watermark()
	for _, sp := range s.splits {
		if s.c.Owns(sp.Slot) {
			fastest = max(fastest, sp.Watermark)
		}
	}
	return fastest
}

// advance moves event time on in silence. The task is active for just that
// watermark, so it holds no other task back.
func (s *source[T]) advance(by time.Duration) {
	to := min(operator.Later(s.advanceFrom(), int64(by)), task.MaxTime-1)
	for _, sp := range s.splits {
		if s.c.Owns(sp.Slot) && (sp.Watermark > task.MinTime || sp.suspect > task.MinTime) {
			sp.Watermark = to
		}
	}
	s.c.Head().RaiseWatermark(to)
	s.c.Head().MarkActive()
}

func (s *source[T]) close() error {
	s.cancel()
	var errs []error
	for _, sp := range s.active {
		if sp.reader != nil {
			errs = append(errs, operator.Safely(sp.reader.Close))
		}
	}
	return errors.Join(append(errs, s.reader.Close())...)
}
