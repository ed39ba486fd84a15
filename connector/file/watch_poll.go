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

// A watched file's splits read it extent by extent. Each poll pairs the splits with the
// files on the disk, and resumes those whose file has changed. The engine logs the new
// positions, so a replay reads the same extents without looking.
//
// Tasks poll at different moments and never talk. So a file's slot comes from its first
// record: whatever it is renamed or copied to falls to the task that has read it.

const (
	// maxCopyWait bounds the wait for a file that keeps growing along with another.
	maxCopyWait = 10 * time.Minute
	// maxOriginals bounds the files that a new one is compared with.
	maxOriginals = 64
)

// A followedSplit is a split that the engine knows, and the file that a poll has found for it.
type followedSplit struct {
	knownSplit
	file *observedFile
	// copying says that the file is being copied, perhaps to be cut afterwards. What
	// is read of it now might be missing from the copy.
	copying bool
}

// A contentKey is one stripe of the files that begin with the same record.
type contentKey struct {
	first  uint64
	stripe int
}

type claim struct {
	file   *observedFile
	stripe int
}

// A poll is one comparison of the splits with the disk.
type poll struct {
	*watcher
	matched, rotated []*observedFile
	splits           []*followedSplit
	byContent        map[contentKey][]*followedSplit
	claimed          map[claim]bool
	// near has the files of the pattern and of the folders searched so far, by first record.
	near     map[uint64][]*observedFile
	searched map[string]bool
	unread   int
	listing  stream.Listing
}

func (w *watcher) poll(known []knownSplit) (_ stream.Listing, err error) {
	p := &poll{
		watcher: w, byContent: map[contentKey][]*followedSplit{}, claimed: map[claim]bool{},
		near: map[uint64][]*observedFile{}, searched: map[string]bool{},
	}
	w.round++
	if p.matched, err = w.listMatching(); err != nil {
		return stream.Listing{}, err
	}
	if p.rotated, err = p.listRotated(known); err != nil {
		return stream.Listing{}, err
	}
	p.index(p.matched)
	p.index(p.rotated)
	for _, k := range known {
		if err := p.addKnown(k); err != nil {
			return stream.Listing{}, err
		}
	}
	for _, step := range []func() error{p.pair, p.noteMissing, p.addNew, p.followChanges} {
		if err := step(); err != nil {
			return stream.Listing{}, err
		}
	}
	return p.listing, nil
}

func (p *poll) index(files []*observedFile) {
	for _, s := range files {
		p.near[s.first] = append(p.near[s.first], s)
	}
}

func slotOf(first uint64, stripe int) int { return int(first>>40) + stripe }

func (p *poll) addKnown(k knownSplit) error {
	owned := p.instance.Owns(k.slot)
	switch {
	case k.isCutoff():
	case !k.at.followed():
		return p.adopt(k)
	case !owned && k.slot == slotOf(k.at.extent.first, k.stripe):
		p.forget(k.name) // A rescaling gave every task all splits.
	default:
		p.add(&followedSplit{knownSplit: k})
	}
	return nil
}

// adopt begins to follow a file that was listed by its name. Its slot is that of the
// name, so every task keeps track of it, or one would take it for new.
func (p *poll) adopt(k knownSplit) error {
	s, err := p.observe(k.path)
	switch {
	case err != nil:
		return err
	case p.instance.Owns(k.slot) && !k.ended:
		if s != nil {
			f := &followedSplit{knownSplit: k}
			p.assign(f, s)
			p.byContent[contentKey{s.first, k.stripe}] = append(p.byContent[contentKey{s.first, k.stripe}], f)
		}
		return nil
	case s != nil && errors.As(s.err, new(*fs.PathError)):
		return s.err
	case s == nil || s.first == 0:
		p.forget(k.name)
		return nil
	}
	e := s.extent
	e.whole = true
	if read := k.at.extent; read.size > 0 {
		e.size, e.tail = read.size, read.tail
	}
	k.at.extent, k.at.done = e, true
	p.add(&followedSplit{knownSplit: k})
	p.resume(k)
	return nil
}

func (p *poll) add(f *followedSplit) {
	key := contentKey{f.at.extent.first, f.stripe}
	p.splits, p.byContent[key] = append(p.splits, f), append(p.byContent[key], f)
	if !f.at.done {
		p.unread++
	}
}

func (p *poll) assign(f *followedSplit, s *observedFile) {
	f.file, p.claimed[claim{s, f.stripe}] = s, true
}

func (p *poll) resume(k knownSplit) {
	p.listing.Resume = append(p.listing.Resume, stream.Split{Name: k.name, Slot: k.slot, Start: k.at.append(nil)})
}

func (p *poll) forget(name string) {
	p.listing.Forget = append(p.listing.Forget, name)
	p.release(name)
	delete(p.caughtUp, name)
}

// pair finds each split's file, by the surest signs first.
func (p *poll) pair() error {
	inPlace := make([]*observedFile, len(p.splits))
	for i, f := range p.splits {
		s, err := p.observe(f.at.extent.path)
		if err != nil {
			return err
		}
		if s != nil && !f.at.gone && errors.As(s.err, new(*fs.PathError)) && !errors.Is(s.err, fs.ErrNotExist) {
			return s.err // It may well be the split's file still.
		}
		inPlace[i] = s
		p.assignFirst(f, inPlace[i:i+1], func(s *observedFile, e extent) bool { return s.inode == e.inode && s.unchangedFrom(e) })
	}
	for i, f := range p.splits {
		p.assignFirst(f, inPlace[i:i+1], (*observedFile).unchangedFrom)
	}
	for _, f := range p.splits {
		p.assignFirst(f, p.near[f.at.extent.first], (*observedFile).unchangedFrom)
	}
	for i, f := range p.splits {
		p.assignFirst(f, inPlace[i:i+1], func(s *observedFile, e extent) bool { return s.sameInode(e) && s.continues(e) })
	}
	for i, f := range p.splits {
		p.assignFirst(f, inPlace[i:i+1], func(s *observedFile, e extent) bool { return !f.at.gone && s.continues(e) })
	}
	for i, f := range p.splits {
		if f.file != nil {
			continue
		}
		if !f.at.gone {
			if err := p.search(filepath.Dir(f.at.extent.path)); err != nil {
				return err
			}
		}
		p.assignFirst(f, p.near[f.at.extent.first], func(s *observedFile, e extent) bool {
			// A rotation by copy keeps the original's name.
			lookalike := inPlace[i] == nil && s.merelyResembles(e)
			return !lookalike && (!f.at.gone || s.sameInode(e)) && s.continues(e)
		})
		p.assignFirst(f, []*observedFile{p.observeHeld(f.name)}, func(s *observedFile, e extent) bool {
			return (!f.at.done || e.growing || s.size != e.size) && s.continues(e)
		})
	}
	return nil
}

// assignFirst gives a split without a file the first one that is free and fits.
func (p *poll) assignFirst(f *followedSplit, files []*observedFile, fits func(*observedFile, extent) bool) {
	for _, s := range files {
		if f.file != nil {
			return
		}
		if s != nil && !p.claimed[claim{s, f.stripe}] && fits(s, f.at.extent) && !p.rewritten(f, s) {
			p.assign(f, s)
		}
	}
}

// rewritten reports whether a file has taken the place of a split's, and differs from
// what was read. Only the old file can tell, since an extent knows just its two ends.
func (p *poll) rewritten(f *followedSplit, s *observedFile) bool {
	e, old := f.at.extent, p.held[f.name]
	switch {
	case s.path != e.path || s.packed || e.packed:
		return false
	case old == nil || os.SameFile(old.info, s.info):
		return false
	case old.successor == nil || !os.SameFile(old.successor, s.info):
		if !s.section(e).differsFrom(old.section(e)) {
			return false
		}
		old.successor = s.info
	}
	return true
}

func (p *poll) search(dir string) error {
	if p.searched[dir] {
		return nil
	}
	files, err := p.neighbours(dir)
	p.searched[dir] = true
	p.index(files)
	return err
}

func (p *poll) addNew() error {
	for i, s := range slices.Concat(p.matched, p.rotated) {
		if err := p.checkReadable(s); err != nil {
			return err
		}
		for stripe := range p.stripes {
			slot := slotOf(s.first, stripe)
			if s.first == 0 || s.tentative || !p.instance.Owns(slot) || p.claimed[claim{s, stripe}] || p.unread >= maxSplits {
				continue
			}
			others := p.byContent[contentKey{s.first, stripe}]
			if slices.ContainsFunc(others, func(f *followedSplit) bool {
				return f.file == nil && !f.at.gone || f.file != nil && os.SameFile(f.file.info, s.info)
			}) {
				continue
			}
			if original := p.originalOf(s, others); original != nil {
				original.copying = true
				continue
			}
			// Nobody asked for a copy that does not match, and a compression may have stalled.
			if rotated := i >= len(p.matched); (rotated || s.packed) && isCopy(s, others) && (rotated || s.unfinished()) {
				continue
			}
			f := &followedSplit{knownSplit: knownSplit{name: p.newName(s, stripe, others), slot: slot, stripe: stripe, at: position{extent: s.extent}}}
			p.add(f)
			p.assign(f, s)
			p.resume(f.knownSplit)
		}
	}
	return nil
}

// checkReadable allows for a file that is being written, and may not make sense yet.
func (p *poll) checkReadable(s *observedFile) error {
	switch {
	case s.err == nil, errors.Is(s.err, fs.ErrNotExist), errors.Is(s.err, errMoved):
	case errors.Is(s.err, errCutShort):
		if s.whole && !s.warned && p.instance.Owns(0) {
			s.warned = true
			p.warnCutShort(s.path)
		}
	case s.whole || s.info.Size() >= sniffBytes:
		return s.err
	}
	return nil
}

// originalOf returns the split whose file may be on its way into a new one. Once the
// new file is quiet and the original is still there, they are two files.
func (p *poll) originalOf(s *observedFile, others []*followedSplit) *followedSplit {
	if s.whole || s.seen-s.appeared >= maxCopyWait {
		return nil
	}
	compared := 0
	for _, f := range others {
		if f.file == nil || f.file.packed || s.second != 0 && s.second != f.file.second {
			continue
		}
		// The original may have been cut since this poll began.
		if s.packed || f.file.continues(s.extent) || f.file.section(f.file.extent).check() != nil {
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
func (p *poll) newName(s *observedFile, stripe int, others []*followedSplit) string {
	for n := len(others); ; n++ {
		name := splitName(fmt.Sprintf("%s@%016x.%d", s.path, s.first, n), stripe, p.stripes)
		if !slices.ContainsFunc(others, func(f *followedSplit) bool { return f.name == name }) {
			return name
		}
	}
}

func (p *poll) followChanges() error {
	crowded := len(p.held) == maxHeldFiles
	for _, f := range p.splits {
		if f.file == nil {
			continue
		}
		owned, was := p.instance.Owns(f.slot), f.at
		if owned && f.file.held == nil {
			if crowded && f.file.whole {
				p.release(f.name)
			}
			p.hold(f.name, f.file)
		}
		if err := p.advance(f, owned); err != nil {
			return err
		}
		p.caughtUp[f.name] = f.at.extent.size == f.file.size
		if f.at != was {
			p.resume(f.knownSplit)
		}
	}
	return nil
}

// advance brings a split's extent up to date with its file.
func (p *poll) advance(f *followedSplit, owned bool) error {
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
			var err error
			if f.at, err = s.endOf(old, f.stripe, p.stripes); err != nil {
				return err
			}
		}
		f.at.extent, f.at.done = s.extent, false
		f.at.extent.growing = !s.whole && s.packed == old.packed
	}
	return nil
}
