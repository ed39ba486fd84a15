package checkpoint

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A part is one task's file of one checkpoint. Its first block is a head, and
// each of the others is a run of changes to the keyed store:
//
//	op (1) | timers (1) | table's name | key | value | key | value ...
//
// Names, keys and values each follow their length, a varint.

// A head holds all of a snapshot but the keyed state.
type head struct {
	Epoch  task.Epoch
	Task   taskID
	Engine []byte
	Steps  map[string][]byte
}

// The fields of a head, and their order, are part of the file format.
var headCodec = encoding.LazyCodec[head]()

// runBytes is the size at which a run goes on in a new block.
const runBytes = 64 << 10

// From lendFrom bytes on, a value is written as it lies. Shorter ones are quicker to sum once they are copied together.
const lendFrom = 1 << 10

type partWriter struct {
	blocks *blockWriter
	run    state.Run // of the open block; its Op is 0 if there is none
	bytes  int64
	// inPlace says that the values stay where they are until the part is written.
	inPlace bool
}

// writePart stores a head and the changes that fill adds.
func writePart(objects Objects, h *head, fill func(*partWriter) error) (ref partRef, err error) {
	err = objects.Put(partName(h.Epoch, h.Task), func(to io.Writer) error {
		w := &partWriter{blocks: newBlockWriter(to, partMagic)}
		if err := w.blocks.block(headCodec().Append(nil, h)); err != nil {
			return err
		}
		if err := fill(w); err != nil {
			return err
		}
		if err := w.endRun(); err != nil {
			return err
		}
		err := w.blocks.finish()
		ref = partRef{Epoch: h.Epoch, Bytes: w.bytes, Sum: w.blocks.sum}
		return err
	})
	return ref, err
}

func (w *partWriter) add(run state.Run, key, value []byte) error {
	b := w.blocks
	if run != w.run || b.payloadBytes() >= runBytes {
		if err := w.endRun(); err != nil {
			return err
		}
		w.run = run
		b.begin()
		timers := byte(0)
		if run.Timers {
			timers = 1
		}
		b.buf = appendSized(append(b.buf, byte(run.Op), timers), []byte(run.Name))
	}
	w.bytes += state.EntryBytes(key, value)
	if w.inPlace && len(value) >= lendFrom {
		b.buf = binary.AppendUvarint(appendSized(b.buf, key), uint64(len(value)))
		b.lend(value)
		return nil
	}
	if need := len(key) + len(value) + 2*binary.MaxVarintLen32; cap(b.buf)-len(b.buf) < need {
		// The slow growth of append would leave five times the buffer as garbage.
		b.buf = slices.Grow(b.buf, max(need, cap(b.buf)))
	}
	b.buf = appendSized(appendSized(b.buf, key), value)
	return nil
}

func (w *partWriter) endRun() error {
	if w.run.Op == 0 {
		return nil
	}
	w.run = state.Run{}
	return w.blocks.end()
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func cutSized(src []byte) (data, rest []byte, ok bool) {
	size, n := binary.Uvarint(src)
	if n <= 0 || size > uint64(len(src)-n) {
		return nil, nil, false
	}
	return src[n : n+int(size)], src[n+int(size):], true
}

// A change is one entry of a run. It borrows its key and its value.
type change struct{ key, value []byte }

// A visitor takes the changes of a run, up to state.Lookahead at a time. It may overwrite the slice.
type visitor func(run state.Run, changes []change) error

var errBadRun = errors.New("a run of changes is malformed")

// readPart returns a part's head. It reads on only if there is a visitor.
func readPart(objects Objects, id taskID, ref partRef, visit visitor) (*head, error) {
	r, err := openBlocks(objects, partName(ref.Epoch, id), partMagic)
	if err != nil {
		return nil, err
	}
	defer r.close()
	payload, err := r.next()
	if err != nil {
		return nil, err
	}
	h, err := decode(headCodec(), payload)
	if err != nil {
		return nil, r.damaged("%v", err)
	}
	if h.Epoch != ref.Epoch || h.Task != id {
		return nil, r.damaged("it belongs to another task or checkpoint")
	}
	if visit == nil {
		return h, nil
	}
	for {
		if payload, err = r.next(); err != nil {
			return nil, err
		}
		if len(payload) == 0 {
			break
		}
		if err := readRun(payload, visit); errors.Is(err, errBadRun) {
			return nil, r.damaged("%v before byte %d", err, r.offset)
		} else if err != nil {
			return nil, err
		}
	}
	if r.sum != ref.Sum {
		return nil, r.damaged("it is not the file that the manifest lists")
	}
	return h, nil
}

func readRun(payload []byte, visit visitor) error {
	if len(payload) < 2 || state.Op(payload[0]) < state.Put || state.Op(payload[0]) > state.Repeat || payload[1] > 1 {
		return errBadRun
	}
	name, rest, ok := cutSized(payload[2:])
	if !ok {
		return errBadRun
	}
	run := state.Run{Name: string(name), Timers: payload[1] == 1, Op: state.Op(payload[0])}
	changes := make([]change, 0, state.Lookahead)
	for len(rest) > 0 {
		var key, value []byte
		key, rest, _ = cutSized(rest) // A failure leaves no rest, so the next one fails too.
		value, rest, ok = cutSized(rest)
		if !ok || run.Timers && len(key) < state.TimeBytes {
			return errBadRun
		}
		changes = append(changes, change{key, value})
		if len(changes) == state.Lookahead || len(rest) == 0 {
			if err := visit(run, changes); err != nil {
				return err
			}
			changes = changes[:0]
		}
	}
	return nil
}

// readHistory visits the parts above an epoch, and returns the head of the last.
func readHistory(objects Objects, h *history, above task.Epoch, visit visitor) (last *head, err error) {
	for _, ref := range h.Parts {
		if ref.Epoch > above || ref == h.own() {
			if last, err = readPart(objects, h.Task, ref, visit); err != nil {
				return nil, err
			}
		}
	}
	return last, nil
}

// loadInto returns the visitor that makes the changes in a store.
func loadInto(store state.Store) visitor {
	var hints [state.Lookahead]state.Hint
	return func(run state.Run, changes []change) error {
		if run.Timers {
			timers := store.Timers(run.Name)
			for _, c := range changes {
				if run.Op == state.Delete {
					timers.Remove(state.SplitTimerKey(c.key))
				} else {
					timers.Add(state.SplitTimerKey(c.key))
				}
			}
			timers.Flush()
			return store.Err()
		}
		table := store.Table(run.Name)
		for i, c := range changes {
			hints[i] = state.HintOf(c.key)
		}
		table.Prefetch(hints[:len(changes)])
		for _, c := range changes {
			if run.Op == state.Delete {
				table.Delete(c.key)
			} else {
				table.Put(c.key, c.value)
			}
		}
		return store.Err()
	}
}
