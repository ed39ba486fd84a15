package checkpoint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// A migration rewrites a stored value. It is nil if the value stays as it is.
type migration func(dst, src []byte) ([]byte, error)

type tableID struct {
	name   string
	timers bool
}

// A stepMigration says how a step's stored state becomes that of its namesake in the job.
type stepMigration struct {
	own    migration
	tables map[tableID]migration
	// removedTables are the stored tables that the step no longer has.
	removedTables []string
	// removed are the stored fields that the migrations leave out.
	removed []removedField
}

type removedField struct {
	encoding.RemovedField
	holder string // what holds it, for messages
}

// plan returns a migration that leaves out removed fields, and notes those.
func (f *stepMigration) plan(holder string, from, to encoding.Schema) (migration, error) {
	migrate, err := encoding.ChunkMigration(from, to)
	var refusal *encoding.RemovedError
	if !errors.As(err, &refusal) {
		return migrate, err
	}
	var paths []string
	for _, field := range refusal.Fields {
		paths, f.removed = append(paths, field.Path), append(f.removed, removedField{field, holder})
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
	if f.own, err = f.plan("its own state", stored.Own, wanted.Own); err != nil {
		return stepMigration{}, err
	}
	f.tables = map[tableID]migration{}
	for _, was := range stored.Tables {
		i := slices.IndexFunc(wanted.Tables, func(t table) bool { return t.Name == was.Name && t.Timers == was.Timers })
		if i < 0 {
			f.removedTables = append(f.removedTables, was.Name)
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
			for _, field := range f.removed {
				if drop := was.Name + ":" + field.Path; !slices.Contains(dropSteps, drop) {
					problems = append(problems, &IncompatibleError{Step: was.Name, Reason: field.holder + ": " + field.String(), Drop: drop})
				}
			}
			for _, name := range f.removedTables {
				if !slices.Contains(dropSteps, name) {
					problems = append(problems, &IncompatibleError{Step: was.Name, Reason: fmt.Sprintf("it no longer has the state %q", name), Drop: name})
				}
			}
		}
	}
	return errors.Join(problems...)
}
