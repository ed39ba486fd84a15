package coordinator

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/reprise-stream/reprise/internal/checkpoint"
	"github.com/reprise-stream/reprise/internal/control"
	"github.com/reprise-stream/reprise/internal/registry"
)

// Start says where a job begins.
type Start struct {
	// Run is a random number, for a job that has no record yet.
	Run         uint64
	Fingerprint uint64
	// Savepoint, if set, replaces the job's own checkpoints, once.
	Savepoint checkpoint.Objects
	DropSteps []string
	FallBack  bool
	// AcceptDoubt lets a changed job drop the journals of its former self.
	AcceptDoubt bool
	Logger      *slog.Logger
}

// A Record is the place where a coordinator stores its view.
type Record struct {
	place   registry.Records
	version uint64
}

// ReadRecord returns a job's last view, or nil if it has none. A Write then succeeds
// only if nobody else has written since.
func ReadRecord(place registry.Records) (*Record, *control.View, error) {
	r := &Record{place: place}
	v, err := r.read()
	return r, v, err
}

// Prepare turns a job's last view, or nil, into the one to start from, and makes sure
// that the job can go on from it. If it cannot, nothing is changed.
func Prepare(repository *checkpoint.Repository, stored *control.View, start Start) (*control.View, error) {
	if stored == nil {
		// An import seals its checkpoint before the first record is written.
		if start.Savepoint == nil {
			if err := repository.CheckUnused(); err != nil {
				return nil, err
			}
		}
		stored = &control.View{Run: start.Run}
	}
	v := stored.Clone()
	if v.Fingerprint != start.Fingerprint {
		v.Fingerprint, v.Rescaled = start.Fingerprint, 0
		disband(v)
	}
	mayDisband := func() error {
		if start.AcceptDoubt {
			return nil
		}
		return checkJournals(repository.Objects(), stored)
	}
	if start.Savepoint != nil {
		savepoint, err := checkpoint.ReadSavepoint(start.Savepoint)
		if err != nil {
			return nil, fmt.Errorf("restore.from: %w", err)
		}
		// The same command, run again after a crash, must resume and not go back.
		if savepoint.ID != v.Origin {
			if err := mayDisband(); err != nil {
				return nil, fmt.Errorf("restore.from: %w", err)
			}
			return v, restore(repository, v, savepoint, start)
		}
	}
	err := check(repository, v, start)
	if err == nil && len(v.Tasks) == 0 {
		err = mayDisband()
	}
	return v, err
}

// disband makes the workers of a view start afresh, if they are still running.
func disband(v *control.View) { v.Members, v.Tasks, v.Offsets, v.Edges.Lost = nil, nil, nil, nil }

func restore(repository *checkpoint.Repository, v *control.View, savepoint checkpoint.Savepoint, start Start) error {
	// Epochs and incarnations go on rising, for sinks that order or fence by them.
	epoch := max(v.Settled+1, savepoint.Epoch) + 1
	if err := repository.Import(start.Savepoint, epoch, start.DropSteps); err != nil {
		return fmt.Errorf("restore.from: %w", err)
	}
	v.Origin, v.Completed, v.Previous, v.Settled = savepoint.ID, epoch, 0, epoch
	v.Rescaled = 0
	disband(v)
	return nil
}

func check(repository *checkpoint.Repository, v *control.View, start Start) error {
	if v.Completed == 0 {
		return nil
	}
	err := repository.Check(v.Completed, start.DropSteps)
	var damaged *checkpoint.DamagedError
	switch {
	case !errors.As(err, &damaged) || v.Previous == 0:
		return err
	case !start.FallBack:
		return fmt.Errorf("%w; restore.fall-back=true would go back to checkpoint %d, which can repeat output", err, v.Previous)
	}
	if older := repository.Check(v.Previous, start.DropSteps); older != nil {
		return errors.Join(err, older)
	}
	start.Logger.Warn("falling back to an older checkpoint; output may repeat", "checkpoint", v.Previous, "error", err)
	v.Completed, v.Previous = v.Previous, 0
	disband(v)
	return nil
}

func (r *Record) read() (*control.View, error) {
	version, data, err := r.place.ReadRecord()
	if err != nil || version == 0 {
		return nil, err
	}
	r.version = version
	return control.ParseRecord(data)
}

// Write stores a view, unless another coordinator has stored one: ErrDeposed.
func (r *Record) Write(v *control.View) error {
	data, err := v.Record()
	if err != nil {
		return err
	}
	err = r.place.SwapRecord(r.version, data)
	if errors.Is(err, registry.ErrConflict) {
		// An earlier write of our own may have gone through after all.
		known := r.version
		current, readErr := r.read()
		if readErr != nil {
			r.version = known
			return readErr
		}
		if current == nil || current.Coordinator != v.Coordinator {
			r.version = known
			return ErrDeposed
		}
		err = r.place.SwapRecord(r.version, data)
	}
	if err == nil {
		r.version++
	}
	return err
}
