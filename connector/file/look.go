package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A watched file's splits read it extent by extent. Each look pairs the splits with the
// files on the disk, and resumes those whose file has changed. The engine logs the new
// positions, so a replay reads the same extents without looking.
//
// Tasks look at different moments and never confer. So a file's slot comes from its first
// record: whatever it is renamed or copied to falls to the task that has read it.

const (
	// maxCopyWait bounds the wait for a file that keeps growing in step with another.
	maxCopyWait = 10 * time.Minute
	// maxOriginals bounds the files that a new one is compared with.
	maxOriginals = 64
)

// A followed is a split that the engine knows, and the file that a look has found for it.
type followed struct {
	knownSplit
	file *sighting
	// copying says that the file is being copied, perhaps to be cut afterwards. What
	// is read of it now might be missing from the copy.
	copying bool
}

// A kin is one stripe of the files that begin with the same record.
type kin struct {
	first  uint64
	stripe int
}

type claim struct {
	file   *sighting
	stripe int
}

// A look is one comparison of the splits with the disk.
type look struct {
	*watcher
	matched, rotated []*sighting
	splits           []*followed
	kins             map[kin][]*followed
	claimed          map[claim]bool
	// near has the files of the pattern and of the folders searched so far, by first record.
	near     map[uint64][]*sighting
	searched map[string]bool
	unread   int
	listing  stream.Listing
}

func (w *watcher) look(known []knownSplit) (_ stream.Listing, err error) {
	l := &look{
		watcher: w, kins: map[kin][]*followed{}, claimed: map[claim]bool{},
		near: map[uint64][]*sighting{}, searched: map[string]bool{},
	}
	w.round++
	if l.matched, err = w.survey(); err != nil {
		return stream.Listing{}, err
	}
	if l.rotated, err = l.surveyRotated(known); err != nil {
		return stream.Listing{}, err
	}
	l.index(l.matched)
	l.index(l.rotated)
	for _, k := range known {
		if err := l.enter(k); err != nil {
			return stream.Listing{}, err
		}
	}
	for _, step := range []func() error{l.pair, l.noteMissing, l.takeNew, l.followChanges} {
		if err := step(); err != nil {
			return stream.Listing{}, err
		}
	}
	return l.listing, nil
}

func (l *look) index(files []*sighting) {
	for _, s := range files {
		l.near[s.first] = append(l.near[s.first], s)
	}
}

func slotOf(first uint64, stripe int) int { return int(first>>40) + stripe }

func (l *look) enter(k knownSplit) error {
	owned := l.instance.Owns(k.slot)
	switch {
	case k.isCutoff():
	case !k.at.followed():
		return l.adopt(k)
	case !owned && k.slot == slotOf(k.at.extent.first, k.stripe):
		l.forget(k.name) // A rescaling gave every task all splits.
	default:
		l.add(&followed{knownSplit: k})
	}
	return nil
}

// adopt begins to follow a file that was listed by its name. Its slot is that of the
// name, so every task keeps track of it, or one would take it for new.
func (l *look) adopt(k knownSplit) error {
	s, err := l.sight(k.path)
	switch {
	case err != nil:
		return err
	case l.instance.Owns(k.slot) && !k.ended:
		if s != nil {
			f := &followed{knownSplit: k}
			l.assign(f, s)
			l.kins[kin{s.first, k.stripe}] = append(l.kins[kin{s.first, k.stripe}], f)
		}
		return nil
	case s != nil && errors.As(s.err, new(*fs.PathError)):
		return s.err
	case s == nil || s.first == 0:
		l.forget(k.name)
		return nil
	}
	e := s.extent
	e.whole = true
	if read := k.at.extent; read.size > 0 {
		e.size, e.tail = read.size, read.tail
	}
	k.at.extent, k.at.done = e, true
	l.add(&followed{knownSplit: k})
	l.resume(k)
	return nil
}

func (l *look) add(f *followed) {
	key := kin{f.at.extent.first, f.stripe}
	l.splits, l.kins[key] = append(l.splits, f), append(l.kins[key], f)
	if !f.at.done {
		l.unread++
	}
}

func (l *look) assign(f *followed, s *sighting) { f.file, l.claimed[claim{s, f.stripe}] = s, true }

func (l *look) resume(k knownSplit) {
	l.listing.Resume = append(l.listing.Resume, stream.Split{Name: k.name, Slot: k.slot, Start: k.at.append(nil)})
}

func (l *look) forget(name string) {
	l.listing.Forget = append(l.listing.Forget, name)
	l.release(name)
	delete(l.caughtUp, name)
}

// pair finds each split's file, by the surest signs first.
func (l *look) pair() error {
	inPlace := make([]*sighting, len(l.splits))
	for i, f := range l.splits {
		s, err := l.sight(f.at.extent.path)
		if err != nil {
			return err
		}
		if s != nil && !f.at.gone && errors.As(s.err, new(*fs.PathError)) && !errors.Is(s.err, fs.ErrNotExist) {
			return s.err // It may well be the split's file still.
		}
		inPlace[i] = s
		l.offer(f, inPlace[i:i+1], func(s *sighting, e extent) bool { return s.inode == e.inode && s.unchangedFrom(e) })
	}
	for i, f := range l.splits {
		l.offer(f, inPlace[i:i+1], (*sighting).unchangedFrom)
	}
	for _, f := range l.splits {
		l.offer(f, l.near[f.at.extent.first], (*sighting).unchangedFrom)
	}
	for i, f := range l.splits {
		l.offer(f, inPlace[i:i+1], func(s *sighting, e extent) bool { return s.sameInode(e) && s.continues(e) })
	}
	for i, f := range l.splits {
		l.offer(f, inPlace[i:i+1], func(s *sighting, e extent) bool { return !f.at.gone && s.continues(e) })
	}
	for i, f := range l.splits {
		if f.file != nil {
			continue
		}
		if !f.at.gone {
			if err := l.search(filepath.Dir(f.at.extent.path)); err != nil {
				return err
			}
		}
		l.offer(f, l.near[f.at.extent.first], func(s *sighting, e extent) bool {
			// A rotation by copy keeps the original's name.
			lookalike := inPlace[i] == nil && s.merelyResembles(e)
			return !lookalike && (!f.at.gone || s.sameInode(e)) && s.continues(e)
		})
		l.offer(f, []*sighting{l.sightHeld(f.name)}, func(s *sighting, e extent) bool {
			return (!f.at.done || e.growing || s.size != e.size) && s.continues(e)
		})
	}
	return nil
}

// offer gives a split without a file the first one that is free and fits.
func (l *look) offer(f *followed, files []*sighting, fits func(*sighting, extent) bool) {
	for _, s := range files {
		if f.file != nil {
			return
		}
		if s != nil && !l.claimed[claim{s, f.stripe}] && fits(s, f.at.extent) && !l.rewritten(f, s) {
			l.assign(f, s)
		}
	}
}

// rewritten reports whether a file has taken the place of a split's, and differs from
// what was read. Only the old file can tell, since an extent knows just its two ends.
func (l *look) rewritten(f *followed, s *sighting) bool {
	e, old := f.at.extent, l.held[f.name]
	switch {
	case s.path != e.path || s.packed || e.packed:
		return false
	case old == nil || os.SameFile(old.info, s.info):
		return false
	case old.successor == nil || !os.SameFile(old.successor, s.info):
		if !s.view(e).differsFrom(old.view(e)) {
			return false
		}
		old.successor = s.info
	}
	return true
}

func (l *look) search(dir string) error {
	if l.searched[dir] {
		return nil
	}
	files, err := l.neighbours(dir)
	l.searched[dir] = true
	l.index(files)
	return err
}

func (l *look) takeNew() error {
	for i, s := range slices.Concat(l.matched, l.rotated) {
		if err := l.checkReadable(s); err != nil {
			return err
		}
		for stripe := range l.stripes {
			slot := slotOf(s.first, stripe)
			if s.first == 0 || s.tentative || !l.instance.Owns(slot) || l.claimed[claim{s, stripe}] || l.unread >= maxSplits {
				continue
			}
			others := l.kins[kin{s.first, stripe}]
			if slices.ContainsFunc(others, func(f *followed) bool {
				return f.file == nil && !f.at.gone || f.file != nil && os.SameFile(f.file.info, s.info)
			}) {
				continue
			}
			if original := l.originalOf(s, others); original != nil {
				original.copying = true
				continue
			}
			// Nobody asked for a copy that does not match, and a compression may have stalled.
			if rotated := i >= len(l.matched); (rotated || s.packed) && isCopy(s, others) && (rotated || s.unfinished()) {
				continue
			}
			f := &followed{knownSplit: knownSplit{name: l.newName(s, stripe, others), slot: slot, stripe: stripe, at: position{extent: s.extent}}}
			l.add(f)
			l.assign(f, s)
			l.resume(f.knownSplit)
		}
	}
	return nil
}

// checkReadable allows for a file that is being written, and may not make sense yet.
func (l *look) checkReadable(s *sighting) error {
	switch {
	case s.err == nil, errors.Is(s.err, fs.ErrNotExist), errors.Is(s.err, errMoved):
	case errors.Is(s.err, errCutShort):
		if s.whole && !s.warned && l.instance.Owns(0) {
			s.warned = true
			l.warnCutShort(s.path)
		}
	case s.whole || s.info.Size() >= sniffBytes:
		return s.err
	}
	return nil
}

// originalOf returns the split whose file may be on its way into a new one. Once the
// new file is quiet and the original is still there, they are two files.
func (l *look) originalOf(s *sighting, others []*followed) *followed {
	if s.whole || s.seen-s.appeared >= maxCopyWait {
		return nil
	}
	compared := 0
	for _, f := range others {
		if f.file == nil || f.file.packed || s.second != 0 && s.second != f.file.second {
			continue
		}
		// The original may have been cut since this look began.
		if s.packed || f.file.continues(s.extent) || f.file.view(f.file.extent).check() != nil {
			return f
		}
		compared++
		if compared == maxOriginals {
			break
		}
	}
	return nil
}

// newName tells apart the files that have had one path.
func (l *look) newName(s *sighting, stripe int, others []*followed) string {
	for n := len(others); ; n++ {
		name := splitName(fmt.Sprintf("%s@%016x.%d", s.path, s.first, n), stripe, l.stripes)
		if !slices.ContainsFunc(others, func(f *followed) bool { return f.name == name }) {
			return name
		}
	}
}

func (l *look) followChanges() error {
	crowded := len(l.held) == maxHeldFiles
	for _, f := range l.splits {
		if f.file == nil {
			continue
		}
		owned, was := l.instance.Owns(f.slot), f.at
		if owned && f.file.held == nil {
			if crowded && f.file.whole {
				l.release(f.name)
			}
			l.hold(f.name, f.file)
		}
		if err := l.advance(f, owned); err != nil {
			return err
		}
		l.caughtUp[f.name] = f.at.extent.size == f.file.size
		if f.at != was {
			l.resume(f.knownSplit)
		}
	}
	return nil
}

// advance brings a split's extent up to date with its file.
func (l *look) advance(f *followed, owned bool) error {
	s, old := f.file, f.at.extent
	f.at.gone = false
	switch {
	case !owned:
		f.at.extent = s.extent
		f.at.extent.whole = true
	case s.size == old.size && s.packed == old.packed:
		f.at.extent.path, f.at.extent.modified, f.at.extent.second = s.path, s.modified, cmp.Or(s.second, old.second)
		f.at.extent.inode = s.inode
		if s.whole && !f.ended {
			f.at.extent.whole, f.at.extent.growing = true, false
		}
	case f.copying:
	case old.packed && !f.at.done && !s.whole: // Each new extent is unpacked from the start.
	default:
		if f.at.done && f.at.used == 0 { // It was adopted without a position.
			d, err := l.dialectOf(s.path)
			if err != nil {
				return err
			}
			if f.at, err = s.endOf(old, d, f.stripe, l.stripes); err != nil {
				return err
			}
		}
		f.at.extent, f.at.done = s.extent, false
		f.at.extent.growing = !s.whole && s.packed == old.packed
	}
	return nil
}
