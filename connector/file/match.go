package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/reprise-stream/reprise/stream"
)

const wildcards = `*?[`

// match returns a pattern's files, by their paths as it spells them. As in a shell, a wildcard
// does not match the dot that hides a file, so it leaves out those still being written.
// Files may vanish from a pattern that is watched.
func match(pattern string, watched bool) (map[string]fs.FileInfo, error) {
	paths := []string{pattern}
	if _, err := os.Stat(pattern); err != nil && strings.ContainsAny(pattern, wildcards) {
		if paths, err = filepath.Glob(pattern); err != nil {
			return nil, stream.Permanent(fmt.Errorf("%s: %w", pattern, err))
		}
		if err := checkFolders(filepath.Dir(pattern)); err != nil {
			return nil, err
		}
	}
	found := map[string]fs.FileInfo{}
	for _, path := range paths {
		if isHidden(path, pattern) {
			continue
		}
		info, err := os.Stat(path)
		switch {
		case watched && errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, classify(err)
		case info.IsDir() && path != pattern:
			continue
		case info.IsDir():
			return nil, stream.Permanent(fmt.Errorf("%s is a folder; name its files, as in %s", path, filepath.Join(path, "*.jsonl")))
		case !info.Mode().IsRegular():
			return nil, stream.Permanent(fmt.Errorf("%s is not a regular file, so it could not be read again after a failure", path))
		}
		found[filepath.Clean(path)] = info
	}
	return found, nil
}

// checkFolders fails if a pattern's folders include one that Glob has passed over as closed.
func checkFolders(pattern string) error {
	dirs, _ := filepath.Glob(pattern) // The whole pattern was well formed.
	for _, dir := range dirs {
		f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			_ = f.Close() // It was not even read.
		} else if info, _ := os.Stat(dir); errors.Is(err, fs.ErrPermission) && info != nil && info.IsDir() && !isHidden(dir, pattern) {
			return stream.Permanent(err)
		}
	}
	if !strings.ContainsAny(pattern, wildcards) {
		return nil
	}
	return checkFolders(filepath.Dir(pattern))
}

// isHidden reports whether a path has a leading dot where its pattern has none.
func isHidden(path, pattern string) bool {
	path, pattern = filepath.Clean(path), filepath.Clean(pattern)
	for ; path != filepath.Dir(path); path, pattern = filepath.Dir(path), filepath.Dir(pattern) {
		if filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.' {
			return true
		}
	}
	return false
}
