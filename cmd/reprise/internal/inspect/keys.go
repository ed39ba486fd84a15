package inspect

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/task"
)

// An Entry is a key of a table, a timer, or what a task's step keeps without a key.
type Entry struct {
	Step string `json:"step"`
	// State is empty for what has no key.
	State string `json:"state"`
	Task  int    `json:"task"`
	// Key is the user's key, and Suffix in hex what the step has put after it, such as a
	// window's start. If the key is of no known type, Suffix is all of it.
	Key    json.RawMessage `json:"key,omitempty"`
	Suffix string          `json:"suffix,omitempty"`
	// At is a timer's time.
	At         time.Time       `json:"at,omitzero"`
	ValueBytes int             `json:"value_bytes"`
	Value      json.RawMessage `json:"value,omitempty"`
}

// A Query chooses entries.
type Query struct {
	// Checkpoint is 0 for the last, and Step is empty for all.
	Checkpoint task.Epoch
	Step       string
	// Values asks for the values, and with them for what steps keep without a key.
	Values bool
}

// Keys visits entries task by task, until visit fails.
func (s *Source) Keys(ctx context.Context, q Query, visit func(Entry) error) error {
	visited := false
	chosen := func(step plan.Step) bool { return q.Step == "" || step.Name == q.Step }
	wanted := func(v plan.Vertex) bool { return slices.ContainsFunc(v.Steps, chosen) }
	return s.follow(q.Checkpoint, func(c choice) (bool, error) {
		var names []string
		for _, vertex := range c.Vertices() {
			for _, step := range vertex.Steps {
				names = append(names, step.Name)
			}
		}
		if q.Step != "" && !slices.Contains(names, q.Step) {
			return false, fmt.Errorf("there is no step %q, only %q", q.Step, names)
		}
		err := s.eachTask(ctx, c, wanted, func(t loadedTask) (err error) {
			for _, step := range t.vertex.Steps {
				if err == nil && chosen(step) {
					err = t.entries(step, q.Values, func(e Entry) error {
						visited = true
						return visit(e)
					})
				}
			}
			return err
		})
		return !visited, err
	})
}

func (t loadedTask) entries(step plan.Step, values bool, visit func(Entry) error) (err error) {
	if own := t.own[step.Name]; values && step.Own != "" {
		err = visit(Entry{Step: step.Name, Task: t.subtask, ValueBytes: len(own), Value: parseSchema(step.Own).whole(own)})
	}
	states := statesOf(step)
	keyTypes := make([]*schema, len(states))
	for i, s := range states {
		keyTypes[i] = parseSchema(s.Key)
	}
	for i := 0; i < len(states) && err == nil; i++ {
		s := states[i]
		// A table may declare another type than its keys begin with, which its siblings have.
		candidates, valueType := slices.Insert(slices.Clone(keyTypes), 0, keyTypes[i]), parseSchema(s.Value)
		t.scan(step.Name, s, func(key, value []byte, at int64) bool {
			for key, value := range valueType.rows(key, value) {
				e := Entry{Step: step.Name, State: s.Name, Task: t.subtask, ValueBytes: len(value)}
				e.Key, e.Suffix = readKey(key, candidates)
				if s.Timers {
					e.At = time.Unix(0, at).UTC()
				} else if values {
					e.Value = valueType.whole(value)
				}
				if err = visit(e); err != nil {
					return false
				}
			}
			return true
		})
	}
	return err
}

// rows yields each row of a chunk under its own number, and any other entry as it is.
func (s *schema) rows(key, value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, row []byte) bool) {
		for len(key) >= keyed.NumberBytes {
			_, rest, ok := s.read(value)
			if !ok || len(rest) == 0 || len(rest) == len(value) {
				break
			}
			if !yield(key, value[:len(value)-len(rest)]) {
				return
			}
			at := len(key) - keyed.NumberBytes
			key, value = binary.BigEndian.AppendUint64(slices.Clone(key[:at]), binary.BigEndian.Uint64(key[at:])+1), rest
		}
		yield(key, value)
	}
}

// readKey believes a type only if what it reads hashes to the group that the key is in.
func readKey(stored []byte, candidates []*schema) (key json.RawMessage, suffix string) {
	if len(stored) < state.GroupBytes {
		return nil, hex.EncodeToString(stored)
	}
	group, encoded := state.Group(binary.BigEndian.Uint16(stored)), stored[state.GroupBytes:]
	for _, candidate := range candidates {
		key, rest, ok := candidate.read(encoded)
		if ok && (group == state.BroadcastGroup || group == state.GroupOf(encoded[:len(encoded)-len(rest)])) {
			return key, hex.EncodeToString(rest)
		}
	}
	return nil, hex.EncodeToString(stored)
}
