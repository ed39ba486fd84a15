package file

import (
	"errors"
	"io"
	"io/fs"
	"slices"
)

const (
	// maxLaneBytes bounds what waits for one stripe. A stripe that falls further
	// behind its siblings has the file read again.
	maxLaneBytes = 1 << 20
	// maxBlocksPerTake keeps a task responsive while a compressed file is
	// unpacked up to a restored position.
	maxBlocksPerTake = 256
)

// errNotYet means that a take made progress, and should be repeated.
var errNotYet = errors.New("file: the block is further on")

// A feed reads a file once for all of its stripes that one task has open. Block
// i belongs to stripe i modulo their number.
type feed struct {
	key  feedKey
	path string
	// locate finds the file, each time that it is opened.
	locate  func() (view, error)
	dialect dialect
	lanes   []*lane // by stripe; nil unless it is open here
	scanner *scanner
	// blocks is the number of blocks in the file, once ended is set.
	blocks int64
	ended  bool
	// withheld says that the file ends in a row that may yet grow.
	withheld bool
	// opened is the file's extent when it was last opened.
	opened extent
	spare  [][]byte
}

// A feedKey is the same for the stripes that can share a feed.
type feedKey struct {
	path   string
	extent extent
}

func (f *feed) whole() bool { return f.key.extent.path == "" || f.key.extent.whole }

// A lane holds the blocks that were read for a stripe before it asked.
type lane struct {
	waiting []block
	bytes   int
	// wanted is the index of the next block to add, which lies at or after from.
	wanted int64
	from   mark
}

func (f *feed) join(stripe int, at position) *lane {
	f.lanes[stripe] = &lane{wanted: max(at.index, int64(stripe)), from: at.mark}
	return f.lanes[stripe]
}

// leave reports whether that was the last lane.
func (f *feed) leave(l *lane) bool {
	if i := slices.Index(f.lanes, l); i >= 0 {
		f.lanes[i] = nil
	}
	if slices.ContainsFunc(f.lanes, func(l *lane) bool { return l != nil }) {
		return false
	}
	f.closeScanner()
	return true
}

// take returns a lane's next block, io.EOF or errNotYet.
func (f *feed) take(l *lane) (block, error) {
	for scanned := 0; len(l.waiting) == 0; scanned++ {
		if f.ended && l.wanted >= f.blocks {
			return block{}, io.EOF
		}
		if scanned == maxBlocksPerTake {
			return block{}, errNotYet
		}
		var err error
		if f.scanner == nil || f.scanner.next.index > l.wanted {
			err = f.rewind(l.from)
		}
		if err == nil {
			err = f.advance()
		}
		// A rotation has overtaken the read, so the next take looks for the file again.
		if f.key.extent.path != "" && (errors.Is(err, errMoved) || errors.Is(err, fs.ErrNotExist)) {
			f.closeScanner()
			return block{}, errNotYet
		}
		if err != nil {
			return block{}, err
		}
	}
	b := l.waiting[0]
	l.waiting, l.bytes = slices.Delete(l.waiting, 0, 1), l.bytes-len(b.text)
	return b, nil
}

// rewind opens the file early enough for every lane.
func (f *feed) rewind(from mark) error {
	for _, l := range f.lanes {
		if l != nil && l.from.index < from.index {
			from = l.from
		}
	}
	f.closeScanner()
	v, err := f.locate()
	if err != nil {
		return err
	}
	if f.scanner, err = openScanner(v, f.dialect, from); err != nil {
		return err
	}
	f.opened, err = f.scanner.text.raw.measure()
	return err
}

// advance reads a block, and keeps it if its stripe is waiting for it.
func (f *feed) advance() error {
	b, err := f.scanner.scan()
	if errors.Is(err, io.EOF) {
		f.blocks, f.ended, f.withheld = f.scanner.next.index, true, f.scanner.withheld
		f.closeScanner()
		return nil
	}
	if err != nil {
		return err
	}
	stripes := int64(len(f.lanes))
	if l := f.lanes[b.index%stripes]; l != nil && l.wanted == b.index && l.bytes < maxLaneBytes {
		b.text = append(f.buffer(), b.text...)
		l.waiting, l.bytes = append(l.waiting, b), l.bytes+len(b.text)
		l.wanted, l.from = b.index+stripes, b.mark
	}
	return nil
}

func (f *feed) buffer() []byte {
	if len(f.spare) == 0 {
		return nil
	}
	last := f.spare[len(f.spare)-1]
	f.spare = f.spare[:len(f.spare)-1]
	return last
}

// recycle takes back the memory of a block that was taken.
func (f *feed) recycle(b block) {
	if b.text != nil && cap(b.text) <= 4*blockBytes && len(f.spare) <= len(f.lanes) {
		f.spare = append(f.spare, b.text[:0])
	}
}

func (f *feed) closeScanner() {
	if f.scanner != nil {
		f.scanner.text.close()
	}
	f.scanner, f.spare = nil, nil
}
