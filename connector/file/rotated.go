package file

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A file can be written and rotated between two looks, and so never be seen under a name
// that matches. Therefore a look takes in the rotated names of its pattern too, except
// for the files that had been rotated when the job first looked.
//
// The last modification time among those is the cutoff. Checkpoints hold it as a split
// without records, which every task lists.

// rotationSuffix matches what logrotate adds to a name: a number or a date, and perhaps a compression.
var rotationSuffix = regexp.MustCompile(`(\.\d+|[._-]\d{4}[\d._T-]{4,})(\.gz|\.zst)?$`)

func (k knownSplit) isCutoff() bool { return k.at.followed() && k.at.extent.first == 0 }

// surveyRotated returns the files with rotated names that were written after the cutoff.
func (l *look) surveyRotated(known []knownSplit) (files []*sighting, _ error) {
	var cutoff *extent
	for _, k := range known {
		if k.isCutoff() && k.at.extent.path == l.pattern {
			cutoff = &k.at.extent
		} else if k.isCutoff() {
			l.forget(k.name)
		}
	}
	if strings.HasSuffix(l.pattern, "*") {
		return nil, nil // It matches them itself.
	}
	found, err := match(l.pattern+"[._\\-][0-9]*", true)
	if err != nil {
		return nil, err
	}
	var latest int64
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if !l.isRotated(path) {
			continue
		}
		modified := found[path].ModTime().UnixNano()
		latest = max(latest, modified)
		if cutoff != nil && modified > cutoff.modified {
			files = append(files, l.note(path, found[path]))
		}
	}
	if cutoff == nil {
		at := position{extent: extent{path: l.pattern, modified: latest}, done: true}
		l.resume(knownSplit{name: splitName(l.pattern+"@rotated", 0, l.stripes), at: at})
	}
	return files, nil
}

// isRotated reports whether a path matches only without its rotation suffix.
func (w *watcher) isRotated(path string) bool {
	matches := func(path string) bool {
		ok, _ := filepath.Match(filepath.Clean(w.pattern), path) // A bad pattern matches nothing.
		return ok
	}
	return !matches(path) && matches(rotationSuffix.ReplaceAllString(path, ""))
}

// isCopy reports whether a file has the records of one that is followed.
func isCopy(s *sighting, others []*followed) bool {
	return slices.ContainsFunc(others, func(f *followed) bool {
		return f.file != nil && ((s.packed || f.file.packed) && s.second == f.file.second || f.file.continues(s.extent) || s.continues(f.file.extent))
	})
}
