package file

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

const (
	// maxHeldFiles bounds the descriptors that a task keeps for files that may yet move away.
	maxHeldFiles = 256
	// observedLife is how long a file that no poll has asked about is remembered.
	observedLife = time.Minute
)

// A watcher follows a pattern for one task. It holds nothing that a restart needs.
type watcher struct {
	pattern string
	// root is the folder above the first wildcard.
	root      string
	stripes   int
	instance  stream.Instance
	dialectOf func(path string) (dialect, error)

	observed map[string]*observedFile // by path
	// round counts the searches. Within one, an observedFile does not change.
	round uint64
	// These go by a split's name. missing says since when no poll has found its file, and
	// caughtUp that the split had all of the file when it was last found.
	held     map[string]*observedFile
	missing  map[string]time.Duration
	caughtUp map[string]bool
	// durable has the positions in the last completed checkpoint.
	durable map[string][]byte
}

func newWatcher(pattern string, stripes int, instance stream.Instance, dialectOf func(string) (dialect, error)) (*watcher, error) {
	w := &watcher{
		pattern: pattern, root: pattern, stripes: stripes, instance: instance, dialectOf: dialectOf,
		observed: map[string]*observedFile{}, held: map[string]*observedFile{}, caughtUp: map[string]bool{}, durable: map[string][]byte{},
	}
	info, err := os.Stat(pattern)
	if err == nil && info.IsDir() {
		w.pattern = filepath.Join(strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(pattern), "*")
	} else if err == nil || instance.Restored > 0 {
		w.root = filepath.Dir(pattern) // A file that was there once may be away for a rotation.
	}
	for !(osDisk{}).exists(w.root) && strings.ContainsAny(w.root, wildcards) {
		w.root = filepath.Dir(w.root)
	}
	for _, known := range knownSplits(instance) {
		if !known.Ended {
			w.durable[known.Name] = known.Position
		}
	}
	return w, w.checkRoot()
}

// checkRoot tells a folder that is missing or closed from an empty one, as Glob does not.
func (w *watcher) checkRoot() error {
	f, err := os.Open(w.root)
	if err != nil {
		return classify(fmt.Errorf("watching %s: %w", w.pattern, err))
	}
	return f.Close()
}

// listMatching returns the files that match, in the order of their names.
func (w *watcher) listMatching() ([]*observedFile, error) {
	if err := w.checkRoot(); err != nil {
		return nil, err
	}
	found, err := match(w.pattern, true)
	if err != nil {
		return nil, err
	}
	now := w.instance.Elapsed()
	matched := make([]*observedFile, 0, len(found))
	for _, path := range slices.Sorted(maps.Keys(found)) {
		matched = append(matched, w.record(path, found[path]))
	}
	maps.DeleteFunc(w.observed, func(_ string, s *observedFile) bool { return now-s.seen > observedLife })
	return matched, nil
}

func (w *watcher) record(path string, info fs.FileInfo) *observedFile {
	s := w.observed[path]
	if s == nil {
		s = &observedFile{extent: extent{path: path}}
		w.observed[path] = s
	}
	if s.round != w.round {
		s.round = w.round
		s.update(info, w.instance.Elapsed(), w.dialectOf)
	}
	return s
}

// observe returns nil if the path has no file.
func (w *watcher) observe(path string) (*observedFile, error) {
	if s := w.observed[path]; s != nil && s.round == w.round {
		return s, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular():
		return nil, nil
	case err != nil:
		return nil, classify(err)
	}
	return w.record(path, info), nil
}

// neighbours returns a folder's files, since a rotation may give a name that does not match.
func (w *watcher) neighbours(dir string) (files []*observedFile, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, classify(err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		// One that cannot be read is none of ours.
		if s, _ := w.observe(filepath.Join(dir, entry.Name())); s != nil {
			files = append(files, s)
		}
	}
	return files, nil
}

// hold keeps a split's file open, so that its last lines can be read if it leaves the folder.
func (w *watcher) hold(name string, s *observedFile) {
	if h := w.held[name]; s.whole || h != nil && os.SameFile(h.info, s.info) {
		return
	}
	w.release(name)
	if len(w.held) == maxHeldFiles {
		return
	}
	if file, err := os.Open(s.path); err == nil { // Reading it reports the error.
		h := *s
		h.held, w.held[name] = file, &h
	}
}

// observeHeld returns nil if the split's file is not held.
func (w *watcher) observeHeld(name string) *observedFile {
	h := w.held[name]
	if h == nil {
		return nil
	}
	info, err := h.held.Stat()
	if err != nil {
		return nil
	}
	h.update(info, w.instance.Elapsed(), w.dialectOf)
	return h
}

func (w *watcher) release(name string) {
	if h := w.held[name]; h != nil {
		_ = h.held.Close() // It was only read.
		delete(w.held, name)
	}
}

func (w *watcher) warnCutShort(path string) {
	w.instance.Logger.Warn("a compressed file is cut short; the rest is read if it comes", "file", path)
}

// errLost means that no file has an extent.
var errLost = errors.New("file: the text is in no file")

// locate finds a split's extent, wherever it has gone since it was listed.
func (w *watcher) locate(name string, e extent) (section, error) {
	w.round++
	s, err := w.observe(e.path)
	if err != nil {
		return section{}, err
	}
	if s != nil && s.continues(e) {
		return s.section(e), nil
	}
	near, err := w.neighbours(filepath.Dir(e.path))
	if err != nil {
		return section{}, err
	}
	matched, err := w.listMatching()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return section{}, err
	}
	for _, s := range slices.Concat(near, matched, []*observedFile{w.observeHeld(name)}) {
		if s != nil && s.continues(e) {
			return s.section(e), nil
		}
	}
	return section{}, errLost
}

func (w *watcher) close() {
	for name := range w.held {
		w.release(name)
	}
}
