package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// Folder returns the files in dir, which is made when the first is written.
func Folder(files disk.FS, dir string) Objects { return folder{files, dir} }

// Lock claims a folder for one engine, until unlock or the end of the process.
func Lock(dir string) (unlock func() error, err error) {
	if err := disk.OS.MkdirAll(dir); err != nil {
		return nil, err
	}
	unlock, err = disk.Lock(filepath.Join(dir, lockName))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("another engine is using %s; stop it, or choose another folder: %w", dir, disk.ErrLocked)
	}
	return unlock, err
}

type folder struct {
	files disk.FS
	dir   string
}

func (f folder) Locate(name string) string { return filepath.Join(f.dir, name) }

func (f folder) Put(name string, write func(io.Writer) error) error {
	draft, err := f.draft(name, write)
	if err != nil {
		return err
	}
	if err := f.files.Rename(draft, f.Locate(name)); err != nil {
		f.abandon(draft)
		return err
	}
	return f.files.SyncDir(f.dir)
}

func (f folder) Create(name string, data []byte) error {
	draft, err := f.draft(name, writing(data))
	if err != nil {
		return err
	}
	err = f.files.Link(draft, f.Locate(name))
	f.abandon(draft)
	if err != nil {
		return err
	}
	return f.files.SyncDir(f.dir)
}

// draft writes and syncs a file under a name that no other writer has.
func (f folder) draft(name string, write func(io.Writer) error) (path string, err error) {
	file, path, err := f.createDraft(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.files.MkdirAll(f.dir); err == nil {
			file, path, err = f.createDraft(name)
		}
	}
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(name, partSuffix) {
		file = disk.ForBulk(file)
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	err = cmp.Or(err, file.Close())
	if err != nil {
		f.abandon(path)
	}
	return path, err
}

func (f folder) createDraft(name string) (disk.File, string, error) {
	for attempt := 0; ; attempt++ {
		path := f.Locate(name + draftMark + strconv.Itoa(attempt))
		if file, err := f.files.Create(path); !errors.Is(err, fs.ErrExist) {
			return file, path, err
		}
	}
}

// abandon removes a draft. One that stays is pruned later, like those of a crash.
func (f folder) abandon(draft string) { _ = f.files.Remove(draft) }

func (f folder) Get(name string) (io.ReadCloser, error) {
	file, err := f.files.Open(f.Locate(name))
	if err == nil && strings.HasSuffix(name, partSuffix) {
		file = disk.InBulk(file)
	}
	return file, err
}

func (f folder) List(prefix string) ([]string, error) {
	names, err := f.files.List(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func (f folder) Delete(name string) error {
	if err := f.files.Remove(f.Locate(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OnDisk reports that the files are real ones.
func (f folder) OnDisk() bool { return f.files == disk.OS }

// Begin durably makes a file that holds start, for a journal to append to.
func (f folder) Begin(name string, start []byte, room int) (disk.File, error) {
	if err := f.files.MkdirAll(f.dir); err != nil {
		return nil, err
	}
	file, err := f.files.Create(f.Locate(name))
	if err != nil {
		return nil, err
	}
	if file, err = disk.ForLog(file, room); err == nil {
		_, err = file.Write(start)
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = f.files.SyncDir(f.dir)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
