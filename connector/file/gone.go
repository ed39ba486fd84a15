package file

import (
	"cmp"
	"fmt"
	"slices"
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

// noteMissing waits for a second look, since one can fall between the renames of a
// rotation. A split that has more to read stays, and its reader reports the loss.
func (l *look) noteMissing() error {
	before, now := l.missing, l.instance.Elapsed()
	l.missing = map[string]time.Duration{}
	var gone []*followed
	for _, f := range l.splits {
		if f.file != nil {
			continue
		}
		since, missed := before[f.name]
		if !missed {
			since = now
		}
		l.missing[f.name] = since
		if missed && f.at.done && !f.at.gone {
			if err := l.markGone(f); err != nil {
				return err
			}
		}
		if f.at.gone {
			gone = append(gone, f)
		}
	}
	slices.SortStableFunc(gone, func(a, b *followed) int { return cmp.Compare(l.missing[b.name], l.missing[a.name]) })
	for i, f := range gone {
		if i >= maxGoneSplits || now-l.missing[f.name] >= goneLife {
			l.forget(f.name)
		}
	}
	return nil
}

func (l *look) markGone(f *followed) error {
	if err := l.checkReplacement(f.at.extent); err != nil {
		return err
	}
	if !l.caughtUp[f.name] && f.stripe == 0 && l.instance.Owns(f.slot) {
		l.instance.Logger.Warn("a followed file is gone; any lines after those that were read are lost",
			"file", f.at.extent.path, "bytes_read", f.at.extent.size)
	}
	f.at.gone, f.at.extent.growing = true, false
	l.release(f.name)
	l.resume(f.knownSplit)
	return nil
}

// checkReplacement fails if reading what now has an extent's name would repeat records.
func (l *look) checkReplacement(e extent) error {
	s, err := l.sight(e.path)
	switch {
	case s == nil:
		return err
	case s.continues(e): // It is another file, and is read as one.
	case s.first == e.first && s.second == e.second && e.second != 0:
		return stream.Permanent(fmt.Errorf("%s begins as it did, but lines that were read have been cut off or changed; "+
			"put them back, remove the file, or give it a new name to have all of it read again", e.path))
	case s.first != e.first && s.view(e).check() == nil:
		return stream.Permanent(fmt.Errorf("%s: its first record was read without its line end after %s of quiet, and has grown since; "+
			"rename the file to have all of it read, or remove it", e.path, quietTime))
	}
	return nil
}
