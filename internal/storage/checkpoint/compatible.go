package checkpoint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// An IncompatibleError says that a step's stored state does not fit the job.
type IncompatibleError struct {
	Step   string
	Reason string
	// Drop is what restore.drop-steps must name to go on without that state.
	Drop string
}

func (e *IncompatibleError) Error() string {
	return fmt.Sprintf("cannot restore step %q: %s; to go on without that state, add %q to restore.drop-steps", e.Step, e.Reason, e.Drop)
}

// A migration rewrites a stored value. It is nil if the value stays as it is.
type migration func(dst, src []byte) ([]byte, error)

type tableID struct {
	name   string
	timers bool
}

// A stepMigration says how a step's stored state becomes that of its namesake in the job.
type stepMigration struct {
	step   string
	own    migration
	tables map[tableID]migration
	// losses are the stored fields and tables that it leaves out.
	losses []*IncompatibleError
}

// plan returns a migration that leaves out removed fields, and notes those.
func (f *stepMigration) plan(holder string, from, to encoding.Schema) (migration, error) {
	migrate, err := encoding.ChunkMigration(from, to)
	refusal, loses := errors.AsType[*encoding.RemovedError](err)
	if !loses {
		return migrate, err
	}
	var paths []string
	for _, field := range refusal.Fields {
		paths = append(paths, field.Path)
		f.losses = append(f.losses, &IncompatibleError{Step: f.step, Reason: holder + ": " + field.String(), Drop: f.step + ":" + field.Path})
	}
	return encoding.ChunkMigration(from, to, paths...)
}

// stateKind tells a list or a map by the table that goes with its items.
func stateKind(s *step, name string) string {
	for _, t := range s.Tables {
		switch t.Name {
		case name + "/spans":
			return "list"
		case name + "/slots":
			return "map"
		}
	}
	return "value"
}

func planStep(stored, wanted *step) (f stepMigration, err error) {
	if wanted == nil {
		return stepMigration{}, errors.New("the job no longer has it")
	}
	if stored.Kind != wanted.Kind {
		return stepMigration{}, fmt.Errorf("it was %q and is now %q", stored.Kind, wanted.Kind)
	}
	f = stepMigration{step: stored.Name, tables: map[tableID]migration{}}
	if f.own, err = f.plan("its own state", stored.Own, wanted.Own); err != nil {
		return stepMigration{}, err
	}
	for _, was := range stored.Tables {
		i := slices.IndexFunc(wanted.Tables, func(t table) bool { return t.Name == was.Name && t.Timers == was.Timers })
		if i < 0 {
			f.losses = append(f.losses, &IncompatibleError{Step: f.step, Reason: fmt.Sprintf("it no longer has the state %q", was.Name), Drop: was.Name})
			continue
		}
		is := wanted.Tables[i]
		if before, now := stateKind(stored, was.Name), stateKind(wanted, was.Name); before != now {
			return stepMigration{}, fmt.Errorf("state %q was a %s and is now a %s", was.Name, before, now)
		}
		if was.Key != is.Key {
			return stepMigration{}, fmt.Errorf("the key of state %q was %s and is now %s, but a key's type cannot change", was.Name, was.Key, is.Key)
		}
		if f.tables[tableID{was.Name, was.Timers}], err = f.plan(fmt.Sprintf("state %q", was.Name), was.Value, is.Value); err != nil {
			return stepMigration{}, fmt.Errorf("state %q: %w", was.Name, err)
		}
	}
	return f, nil
}

// checkCompatible reports all state that a restore would lose without the user's word.
func checkCompatible(stored, wanted *layout, dropSteps []string) error {
	var problems []error
	for _, v := range stored.Vertices {
		for _, was := range v.Steps {
			if !was.stateful() || slices.Contains(dropSteps, was.Name) {
				continue
			}
			is, _ := wanted.find(was.Name)
			f, err := planStep(&was, is)
			if err != nil {
				problems = append(problems, &IncompatibleError{Step: was.Name, Reason: err.Error(), Drop: was.Name})
			}
			for _, loss := range f.losses {
				if !slices.Contains(dropSteps, loss.Drop) {
					problems = append(problems, loss)
				}
			}
		}
	}
	return errors.Join(problems...)
}
