package file

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/reprise-stream/reprise/stream"
)

// A folder is a sink's output folder, as one task found it.
type folder struct {
	disk    fileSystem
	dir, id string
	// given is dir as the job spells it.
	given    string
	instance stream.Instance
	// owned says that the folder names this job, and renamed that it has its former name.
	owned, renamed bool
	// inherited is a committed file, if there is any.
	inherited string
	// released has a file of each run that has committed immediately since the
	// restored checkpoint. Only this run may have.
	released map[string]string
}

func openFolder(d fileSystem, given, extension string, instance stream.Instance) (*folder, error) {
	if given == "" {
		return nil, stream.Permanent(errors.New("the file sink was given no folder"))
	}
	dir, err := filepath.Abs(given)
	if err != nil {
		return nil, err
	}
	if err := d.makeDir(dir); err != nil {
		return nil, classify(err)
	}
	f := &folder{disk: d, dir: dir, given: filepath.Clean(given), instance: instance, released: map[string]string{}}
	if err := f.checkOwner(); err != nil {
		return nil, err
	}
	if err := f.checkCommitted("", extension); err != nil {
		return nil, classify(err)
	}
	marker := filepath.Join(dir, markerName)
	id, err := d.read(marker)
	f.id = string(id)
	if errors.Is(err, fs.ErrNotExist) {
		// A folder that is in use is not owned until the checkpoint has proved to be its own.
		if err := f.own(); err != nil {
			return nil, err
		}
		f.id, err = writeOnce(d, marker, filepath.Join(dir, privateName(instance, pendingSuffix)), rand.Text())
	}
	return f, classify(err)
}

// checkCommitted looks at the committed files of a partition and of those within it.
func (f *folder) checkCommitted(partition, extension string) error {
	names, err := f.disk.list(filepath.Join(f.dir, partition))
	if err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(partition, name)
		s, run, ours := parsePartName(name)
		switch {
		// No later checkpoint of this run can complete before this task is open.
		case ours && s.epoch > f.instance.Restored, !ours && strings.HasSuffix(name, extension):
			return f.foreign(path)
		case ours:
			f.inherited = path
			if s.epoch == f.instance.Restored && s.incarnation > 0 {
				f.released[run] = path
			}
		case strings.Contains(name, "=") && !strings.Contains(name, "."):
			// It may be no folder, or a consumer may have just taken it.
			if err := f.checkCommitted(path, extension); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return err
			}
		}
	}
	return nil
}

// checkReleased fails if a run other than this one has written since the checkpoint.
func (f *folder) checkReleased(ownRun string) error {
	for run, path := range f.released {
		if run != ownRun {
			return f.foreign(path)
		}
	}
	return nil
}

func (f *folder) foreign(name string) error {
	origin := "this run did not write"
	if f.instance.Restored > 0 {
		origin = fmt.Sprintf("is not output of checkpoint %d, which the job starts from, or of one before it", f.instance.Restored)
	}
	return stream.Permanent(fmt.Errorf("the output folder %s already holds %s, which %s; "+
		"choose an empty folder, or resume the run that wrote it", f.dir, name, origin))
}

// publish durably moves pending files from one folder to their targets under another.
// It finishes what another call began or is still doing, and returns the moves whose
// file is at neither end.
func publish(d fileSystem, fromDir, toDir string, moves []move) (gone []move, err error) {
	changed := map[string]bool{}
	for _, m := range moves {
		from, to := filepath.Join(fromDir, m.pending), filepath.Join(toDir, m.target)
		err := d.rename(from, to)
		if errors.Is(err, fs.ErrNotExist) && d.exists(from) {
			if err = d.makeDir(filepath.Dir(to)); err == nil {
				err = d.rename(from, to)
			}
		}
		switch {
		case err == nil:
		case errors.Is(err, fs.ErrExist):
			return nil, stream.Permanent(fmt.Errorf("%s was written by another run or sink; give each a folder of its own", to))
		case !errors.Is(err, fs.ErrNotExist):
			return nil, classify(err)
		case d.exists(from):
			return nil, err // A consumer took the partition away just now.
		case !d.exists(to):
			gone = append(gone, m)
			continue
		}
		// Whoever made a partition's folder may have died before syncing its parent.
		for path := m.target; path != "."; path = filepath.Dir(path) {
			changed[filepath.Join(toDir, filepath.Dir(path))] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		if err := d.sync(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return gone, nil
}

// sweep removes from a folder the private files that abandoned picks.
func sweep(d fileSystem, dir string, abandoned func(subtask int, incarnation uint64) bool) error {
	names, err := d.list(dir)
	for _, name := range names {
		if subtask, incarnation, ok := parsePrivateName(name); ok && abandoned(subtask, incarnation) {
			err = errors.Join(err, d.remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// ownerPrefix is the version of the file that names a folder's job, which follows it.
const ownerPrefix = "1\x00"

// checkOwner refuses the folder of another job, and changes nothing.
func (f *folder) checkOwner() error {
	data, err := f.disk.read(filepath.Join(f.dir, ownerName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return classify(err)
	}
	return f.acceptOwner(string(data))
}

func (f *folder) acceptOwner(stored string) error {
	owner, known := strings.CutPrefix(stored, ownerPrefix)
	switch {
	case !known:
		return stream.Permanent(fmt.Errorf("%s is damaged, or was written by an unknown version", filepath.Join(f.dir, ownerName)))
	case owner == f.instance.Job:
		f.owned = true
	case owner == f.instance.FormerJob && owner != "":
		f.renamed = true
	default:
		return stream.Permanent(fmt.Errorf("the output folder %s belongs to the job %q, not to %q; "+
			"choose another folder, or set restore.former-name if the job was renamed", f.dir, owner, f.instance.Job))
	}
	return nil
}

// own makes the folder this job's. Of two jobs that try at once, one is refused.
func (f *folder) own() error {
	path, ours := filepath.Join(f.dir, ownerName), ownerPrefix+f.instance.Job
	if !f.owned && !f.renamed {
		agreed, err := writeOnce(f.disk, path, filepath.Join(f.dir, privateName(f.instance, pendingSuffix)), ours)
		if err != nil {
			return classify(err)
		}
		if err := f.acceptOwner(agreed); err != nil {
			return err
		}
	}
	if f.owned {
		return nil
	}
	draft := filepath.Join(f.dir, privateName(f.instance, pendingSuffix))
	err := createSynced(f.disk, draft, []byte(ours))
	if err == nil {
		err = f.disk.replace(draft, path)
	}
	if err == nil {
		err = f.disk.sync(f.dir)
	}
	f.owned = err == nil
	return classify(err)
}
