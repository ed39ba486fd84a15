package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// quietTime is how long a file must stay as it is before it counts as finished.
const quietTime = 10 * time.Second

// An observedFile is what a watcher knows of one file on the disk.
type observedFile struct {
	// extent has no first record while the file cannot be identified.
	extent
	// tentative says that the first record has no line end yet.
	tentative bool
	info      fs.FileInfo
	dialect   dialect
	// held is set if the file is reached by a descriptor, not by its path.
	held *os.File
	// These are when it was first seen, when it last changed, and when it was last seen.
	appeared, changed, seen time.Duration
	// round is the watcher's at the last update.
	round uint64
	// err is why the file could not be read.
	err error
	// Until the file changes, warned says that err was logged, and complete or cutShort
	// that it was unpacked to see which it is.
	warned, complete, cutShort bool
	// successor is a file with other lines that has taken the path of this held one.
	successor fs.FileInfo
}

// update takes the result of a new stat, and reads the file only if that can tell something new.
func (s *observedFile) update(info fs.FileInfo, now time.Duration, dialectOf func(path string) (dialect, error)) {
	same := s.info != nil && os.SameFile(s.info, info)
	if !same {
		s.appeared = now
	}
	same = same && s.info.Size() == info.Size() && s.info.ModTime().Equal(info.ModTime())
	if !same {
		s.changed, s.warned, s.complete, s.cutShort = now, false, false, false
	}
	quiet := now-s.changed >= quietTime
	stale := !same || s.err != nil || quiet && !s.whole && s.second == 0
	s.info, s.seen, s.whole = info, now, quiet
	if stale {
		s.extent, s.err = s.identify(dialectOf, quiet)
		s.tentative = false
	}
	if stale && s.first == 0 && !quiet {
		// A file of one line without its end must be recognised after a restart.
		if e, err := s.identify(dialectOf, true); err == nil {
			s.extent, s.tentative, s.whole = e, true, false
		}
	}
}

func (s *observedFile) identify(dialectOf func(path string) (dialect, error), whole bool) (extent, error) {
	unknown := extent{path: s.path, whole: whole}
	d, err := dialectOf(s.path)
	if err != nil {
		return unknown, err
	}
	s.dialect = d
	raw, err := section{path: s.path, held: s.held}.open()
	if err != nil {
		return unknown, classify(err)
	}
	defer raw.close()
	e, err := measure(raw.file, s.info.Size())
	if err != nil {
		return unknown, err
	}
	e.path, e.modified, e.inode, e.whole = s.path, s.info.ModTime().UnixNano(), inodeOf(raw.file), whole
	scanner, err := openScanner(section{path: s.path, held: raw.file, limit: &e}, d, blockStart{})
	if err != nil {
		return unknown, err
	}
	defer scanner.text.close()
	e.packed = scanner.text.packed
	for rows := (rowCursor{}); e.second == 0; {
		if rows.exhausted() {
			b, err := scanner.scan()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return unknown, err
			}
			rows = rowCursor{block: b}
		}
		switch row := rows.next(); {
		case len(row) == 0:
		case e.first == 0:
			e.first = xxh3.Hash(row) | 1
		default:
			e.second = xxh3.Hash(row) | 1
		}
	}
	if e.first == 0 && scanner.text.cutShort {
		return unknown, errCutShort
	}
	return e, nil
}

// unfinished reports whether a compressed file is growing, or stops in the middle.
func (s *observedFile) unfinished() bool {
	if s.whole && !s.complete && !s.cutShort {
		t, err := openText(s.section(s.extent), s.dialect.charset)
		if err != nil {
			return true
		}
		defer t.close()
		_, _ = io.Copy(io.Discard, t) // Its reader reports any damage.
		s.complete, s.cutShort = !t.cutShort, t.cutShort
	}
	return !s.complete
}

// section returns the part of the file that an extent would be.
func (s *observedFile) section(e extent) section {
	return section{path: s.path, held: s.held, limit: &e, repacked: s.packed && !e.packed}
}

// unchangedFrom reports whether the file is an extent as it was, under whatever name.
func (s *observedFile) unchangedFrom(e extent) bool {
	return s.first == e.first && s.size == e.size && s.tail == e.tail && s.modified == e.modified
}

func (s *observedFile) sameInode(e extent) bool { return s.inode != 0 && s.inode == e.inode }

// merelyResembles reports whether a file that may begin with an extent is more likely a new
// one than the extent's under another name. A rename keeps the time and the inode.
func (s *observedFile) merelyResembles(e extent) bool {
	if s.size == e.size {
		return s.modified != e.modified
	}
	return e.second == 0 && s.inode != e.inode && !s.packed && !strings.HasPrefix(s.path, e.path)
}

// continues reports whether the file begins with an extent.
func (s *observedFile) continues(e extent) bool {
	if s.first != e.first || e.packed && !s.packed {
		return false
	}
	return s.size == e.size && s.tail == e.tail || s.section(e).check() == nil
}

// endOf returns a stripe's position after all of an extent.
func (s *observedFile) endOf(e extent, stripe, stripes int) (at position, _ error) {
	scanner, err := openScanner(s.section(e), s.dialect, blockStart{})
	if err != nil {
		return position{}, err
	}
	defer scanner.text.close()
	for {
		b, err := scanner.scan()
		if errors.Is(err, io.EOF) {
			return at, nil
		} else if err != nil {
			return position{}, err
		}
		if b.index%int64(stripes) == int64(stripe) {
			at = position{blockStart: b.blockStart, used: int64(len(b.text)), sum: xxh3.Hash(b.text)}
		}
	}
}
