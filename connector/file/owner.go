package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/reprise-stream/reprise/stream"
)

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
		agreed, err := agree(f.disk, path, filepath.Join(f.dir, privateName(f.instance, pendingSuffix)), ours)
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
		err = f.disk.swing(draft, path)
	}
	if err == nil {
		err = f.disk.sync(f.dir)
	}
	f.owned = err == nil
	return classify(err)
}
