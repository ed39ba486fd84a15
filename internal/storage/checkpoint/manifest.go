package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A manifest lists all that one checkpoint needs.
type manifest struct {
	Epoch  task.Epoch
	Layout layout
	// Tasks is in the order of vertices, and then of subtasks.
	Tasks []history
}

type taskID struct{ Vertex, Subtask int }

func (a taskID) compare(b taskID) int {
	return cmp.Or(cmp.Compare(a.Vertex, b.Vertex), cmp.Compare(a.Subtask, b.Subtask))
}

// A history lists the parts which, applied in order, give one task's state.
type history struct {
	Task taskID
	// From is the oldest checkpoint whose state the later parts bring up to date.
	From task.Epoch
	// Parts ends with the checkpoint's own.
	Parts []partRef
}

type partRef struct {
	Epoch task.Epoch
	// Bytes counts the part's changes to keyed state.
	Bytes int64
	// Sum is the checksum of the whole file.
	Sum uint32
}

// Descriptions are stored with the codec for records. The fields of these types,
// and their order, are part of the file formats.
var (
	manifestCodec = encoding.LazyCodec[manifest]()
	layoutCodec   = encoding.LazyCodec[layout]()
	historyCodec  = encoding.LazyCodec[history]()
)

// decode returns a value that shares no memory with data.
func decode[T any](codec *encoding.Codec[T], data []byte) (*T, error) {
	value := new(T)
	return value, encoding.Whole(codec.DecodeCopy(data, value, nil))
}

func (h *history) own() partRef { return h.Parts[len(h.Parts)-1] }

func (m *manifest) history(id taskID) *history {
	i, _ := slices.BinarySearchFunc(m.Tasks, id, func(h history, id taskID) int { return h.Task.compare(id) })
	return &m.Tasks[i]
}

// sharing returns an equal manifest whose histories lie in the memory of a newer one,
// wherever that continues them. A history grows with its state, so one copy must do.
func (m *manifest) sharing(newer *manifest) *manifest {
	shared := &manifest{Epoch: m.Epoch, Layout: m.Layout, Tasks: slices.Clone(m.Tasks)}
	for i := range min(len(m.Tasks), len(newer.Tasks)) {
		parts, longer := m.Tasks[i].Parts, newer.Tasks[i].Parts
		if n := len(parts); n <= len(longer) && slices.Equal(parts, longer[:n]) {
			shared.Tasks[i].Parts = longer[:n:n]
		}
	}
	return shared
}

// validate checks that every task has a history, which ends with this checkpoint.
func (m *manifest) validate() error {
	rest := m.Tasks
	for v, vertex := range m.Layout.Vertices {
		if vertex.Parallelism < 1 || vertex.Parallelism > state.Groups {
			return fmt.Errorf("%q has a parallelism of %d", vertex.Name, vertex.Parallelism)
		}
		for subtask := range vertex.Parallelism {
			if len(rest) == 0 || rest[0].Task != (taskID{v, subtask}) || len(rest[0].Parts) == 0 || rest[0].own().Epoch != m.Epoch {
				return fmt.Errorf("it lacks the snapshot of task %d of %q", subtask, vertex.Name)
			}
			rest = rest[1:]
		}
	}
	if len(rest) > 0 {
		return errors.New("it has more snapshots than tasks")
	}
	return nil
}

func readManifest(objects Objects, name string) (*manifest, error) {
	payload, err := readSingleBlock(objects, name, manifestMagic)
	if err != nil {
		return nil, err
	}
	m, err := decode(manifestCodec(), payload)
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return nil, &DamagedError{File: objects.Locate(name), Reason: err.Error()}
	}
	return m, nil
}
