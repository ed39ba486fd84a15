package file

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A split whose file is gone stays for a while, so that the file is not read again if it
// comes back. It no longer stands in the way of new files.

const (
	// goneLife is how long a split outlasts its file. A restart begins that time anew.
	goneLife = 10 * time.Minute
	// maxGoneSplits bounds those of one task. The oldest are forgotten first.
	maxGoneSplits = 1000
)

// noteMissing waits for a second poll, since one can fall between the renames of a
// rotation. A split that has more to read stays, and its reader reports the loss.
func (p *poll) noteMissing() error {
	before, now := p.missing, p.instance.Elapsed()
	p.missing = map[string]time.Duration{}
	var gone []*followedSplit
	for _, f := range p.splits {
		if f.file != nil {
			continue
		}
		since, missed := before[f.name]
		if !missed {
			since = now
		}
		p.missing[f.name] = since
		if missed && f.at.done && !f.at.gone {
			if err := p.markGone(f); err != nil {
				return err
			}
		}
		if f.at.gone {
			gone = append(gone, f)
		}
	}
	slices.SortStableFunc(gone, func(a, b *followedSplit) int { return cmp.Compare(p.missing[b.name], p.missing[a.name]) })
	for i, f := range gone {
		if i >= maxGoneSplits || now-p.missing[f.name] >= goneLife {
			p.forget(f.name)
		}
	}
	return nil
}

func (p *poll) markGone(f *followedSplit) error {
	if err := p.checkReplacement(f.at.extent); err != nil {
		return err
	}
	if !p.caughtUp[f.name] && f.stripe == 0 && p.instance.Owns(f.slot) {
		p.instance.Logger.Warn("a followed file is gone; any lines after those that were read are lost",
			"file", f.at.extent.path, "bytes_read", f.at.extent.size)
	}
	f.at.gone, f.at.extent.growing = true, false
	p.release(f.name)
	p.resume(f.knownSplit)
	return nil
}

// checkReplacement fails if reading what now has an extent's name would repeat records.
func (p *poll) checkReplacement(e extent) error {
	s, err := p.observe(e.path)
	switch {
	case s == nil:
		return err
	case s.continues(e): // It is another file, and is read as one.
	case s.first == e.first && s.second == e.second && e.second != 0:
		return stream.Permanent(fmt.Errorf("%s begins as it did, but lines that were read have been cut off or changed; "+
			"put them back, remove the file, or give it a new name to have all of it read again", e.path))
	case s.first != e.first && s.section(e).check() == nil:
		return stream.Permanent(fmt.Errorf("%s: its first record was read without its line end after %s of quiet, and has grown since; "+
			"rename the file to have all of it read, or remove it", e.path, quietTime))
	}
	return nil
}

// A file can be written and rotated between two polls, and so never be seen under a name
// that matches. Therefore a poll takes in the rotated names of its pattern too, except
// for the files that had been rotated when the job first polled.
//
// The last modification time among those is the cutoff. Checkpoints hold it as a split
// without records, which every task lists.

// rotationSuffix matches what logrotate adds to a name: a number or a date, and perhaps a compression.
var rotationSuffix = regexp.MustCompile(`(\.\d+|[._-]\d{4}[\d._T-]{4,})(\.gz|\.zst)?$`)

func (k knownSplit) isCutoff() bool { return k.at.followed() && k.at.extent.first == 0 }

// listRotated returns the files with rotated names that were written after the cutoff.
func (p *poll) listRotated(known []knownSplit) (files []*observedFile, _ error) {
	var cutoff *extent
	for _, k := range known {
		if k.isCutoff() && k.at.extent.path == p.pattern {
			cutoff = &k.at.extent
		} else if k.isCutoff() {
			p.forget(k.name)
		}
	}
	if strings.HasSuffix(p.pattern, "*") {
		return nil, nil // It matches them itself.
	}
	found, err := match(p.pattern+"[._\\-][0-9]*", true)
	if err != nil {
		return nil, err
	}
	var latest int64
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if !p.isRotated(path) {
			continue
		}
		modified := found[path].ModTime().UnixNano()
		latest = max(latest, modified)
		if cutoff != nil && modified > cutoff.modified {
			files = append(files, p.record(path, found[path]))
		}
	}
	if cutoff == nil {
		at := position{extent: extent{path: p.pattern, modified: latest}, done: true}
		p.resume(knownSplit{name: splitName(p.pattern+"@rotated", 0, p.stripes), at: at})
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
func isCopy(s *observedFile, others []*followedSplit) bool {
	return slices.ContainsFunc(others, func(f *followedSplit) bool {
		return f.file != nil && ((s.packed || f.file.packed) && s.second == f.file.second || f.file.continues(s.extent) || s.continues(f.file.extent))
	})
}
