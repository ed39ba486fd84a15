package task

import (
	"errors"
	"fmt"
	"maps"

	"github.com/reprise-stream/reprise/encoding"
)

// carried is what a task keeps across turns besides its channels and its chain.
type carried struct {
	// epoch is the last barrier that the task has passed on.
	epoch Epoch
	// lastAborted is the last checkpoint whose alignment was abandoned.
	lastAborted Epoch
	clock       int64
	counters    map[string]int64
	// lastCommitted is the last completed checkpoint that the chain has heard of.
	lastCommitted Epoch
}

// stored is Snapshot.Engine, after a version byte.
type stored struct {
	Clock    int64
	Counters map[string]int64
	Merged   progress
	Inputs   []channelState
	Edges    []progress
	Outputs  []encoding.Position
}

const storedVersion = 2

// Version 1 had no Loaded in its progress.
const (
	progressV1 = "{Watermark int64, Idle bool, Ended bool}"
	positionV1 = "{Next uint64, Sum uint64}"
	storedV1   = "{Clock int64, Counters map[string]int64, Merged " + progressV1 +
		", Inputs []{Position " + positionV1 + ", Progress " + progressV1 + "}, Edges []" + progressV1 + ", Outputs []" + positionV1 + "}"
)

var storedCodec = encoding.LazyCodec[stored]()

// align takes a barrier from a channel.
func (t *Task) align(c *channel, epoch Epoch) {
	if epoch <= max(t.epoch, t.lastAborted) || epoch < t.gate.aligning {
		return
	}
	if t.gate.aligning != 0 && epoch > t.gate.aligning {
		// Only one checkpoint is pending at a time, so the earlier one was aborted.
		t.abort()
	}
	if t.gate.block(c, epoch) {
		t.gate.unblock()
		t.checkpoint(epoch)
	}
}

func (t *Task) abort() {
	t.lastAborted = t.gate.aligning
	t.gate.unblock()
}

// checkpoint passes a barrier on and takes the snapshot that goes with it.
func (t *Task) checkpoint(epoch Epoch) {
	t.flush(true)
	t.logMarks()
	chain := t.chain.Snapshot(epoch)
	for i := range t.edges {
		e := &t.edges[i]
		for j := range e.writers {
			e.writers[j].barrier(epoch, e.progress)
		}
	}
	t.status.Unchanged = 0
	// The last two checkpoints are kept, so files of held output go only after two more.
	if !t.changed && t.status.Committed >= t.epoch && !chain.Pending && !chain.Calling && !chain.HasFiles && !t.hadFiles {
		t.status.Unchanged = epoch
	}
	t.changed, t.hadFiles = false, chain.HasFiles
	t.epoch, t.random.seeded, t.status.WantsCheckpoint = epoch, false, false
	if epoch <= t.aborted {
		return // as is every checkpoint that a replay meets
	}
	t.setMuted(false)
	t.effects.Snapshot = &Snapshot{Epoch: epoch, Engine: t.encodeEngine(), ChainSnapshot: chain, LogOffset: t.logOffset, Ended: t.chain.Ended() && !chain.Pending}
}

// commit acts on a checkpoint that has completed since the last turn.
func (t *Task) commit() {
	if t.completed > t.lastCommitted {
		t.lastCommitted = t.completed
		t.log.Truncate(uint64(t.completed))
		t.chain.Completed(t.completed)
	}
}

// EmptyEngine returns one of Config.FormerEngines, for state that no task has made.
func EmptyEngine() []byte { return storedCodec().Append([]byte{storedVersion}, &stored{}) }

func (t *Task) encodeEngine() []byte {
	s := stored{Clock: t.clock, Counters: t.counters, Merged: t.gate.merged}
	for i := range t.gate.channels {
		s.Inputs = append(s.Inputs, t.gate.channels[i].channelState)
	}
	for i := range t.edges {
		s.Edges = append(s.Edges, t.edges[i].progress)
	}
	for i := range t.writers {
		s.Outputs = append(s.Outputs, t.writers[i].position)
	}
	return storedCodec().Append([]byte{storedVersion}, &s)
}

func decodeEngine(engine []byte) (s stored, err error) {
	if len(engine) == 0 {
		return s, errors.New("the task's snapshot is empty")
	}
	version, data := engine[0], engine[1:]
	if version != 1 && version != storedVersion {
		return s, fmt.Errorf("task snapshot version %d is unknown; this build reads up to %d", version, storedVersion)
	}
	codec := storedCodec()
	if version == 1 {
		migrate, err := encoding.Migration(storedV1, codec.Schema())
		if err == nil {
			data, err = migrate(nil, data)
		}
		if err != nil {
			return s, err
		}
	}
	err = encoding.Whole(codec.Decode(data, &s, nil))
	return s, err
}

// restore takes up a snapshot. After a change of shape only the clock carries over:
// channels begin afresh, since an aligned checkpoint has nothing in flight.
func (t *Task) restore() error {
	t.epoch, t.counters = t.cfg.Epoch, map[string]int64{}
	for _, engine := range t.cfg.FormerEngines {
		s, err := decodeEngine(engine)
		if err != nil {
			return err
		}
		t.clock = max(t.clock, s.Clock)
		t.owesTick = t.clock != 0
	}
	if t.cfg.Engine == nil {
		return nil
	}
	s, err := decodeEngine(t.cfg.Engine)
	if err != nil {
		return err
	}
	if len(s.Inputs) != len(t.gate.channels) || len(s.Edges) != len(t.edges) || len(s.Outputs) != len(t.writers) {
		return errors.New("the snapshot has other channels than the task")
	}
	t.clock, t.gate.merged = s.Clock, s.Merged
	maps.Copy(t.counters, s.Counters)
	for i, input := range s.Inputs {
		t.gate.channels[i].channelState = input
	}
	for i, progress := range s.Edges {
		t.edges[i].progress = progress
	}
	for i, position := range s.Outputs {
		t.writers[i].position = position
	}
	return nil
}
