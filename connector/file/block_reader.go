package file

import (
	"errors"
	"io"
	"io/fs"
	"slices"
)

const (
	// maxQueueBytes bounds what waits for one stripe. A stripe that falls further
	// behind its siblings has the file read again.
	maxQueueBytes = 1 << 20
	// maxBlocksPerTake keeps a task responsive while a compressed file is
	// unpacked up to a restored position.
	maxBlocksPerTake = 256
)

// errNotYet means that a take made progress, and should be repeated.
var errNotYet = errors.New("file: the block is further on")

// A blockReader reads a file once for all of its stripes that one task has open. Block
// i belongs to stripe i modulo their number.
type blockReader struct {
	key  blockReaderKey
	path string
	// locate finds the file, each time that it is opened.
	locate  func() (section, error)
	dialect dialect
	queues  []*stripeQueue // by stripe; nil unless it is open here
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

// A blockReaderKey is the same for the stripes that can share a blockReader.
type blockReaderKey struct {
	path   string
	extent extent
}

func (f *blockReader) whole() bool { return f.key.extent.path == "" || f.key.extent.whole }

// A stripeQueue holds the blocks that were read for a stripe before it asked.
type stripeQueue struct {
	waiting []block
	bytes   int
	// wanted is the index of the next block to add, which lies at or after from.
	wanted int64
	from   blockStart
}

func (f *blockReader) join(stripe int, at position) *stripeQueue {
	f.queues[stripe] = &stripeQueue{wanted: max(at.index, int64(stripe)), from: at.blockStart}
	return f.queues[stripe]
}

// leave reports whether that was the last queue.
func (f *blockReader) leave(q *stripeQueue) bool {
	if i := slices.Index(f.queues, q); i >= 0 {
		f.queues[i] = nil
	}
	if slices.ContainsFunc(f.queues, func(q *stripeQueue) bool { return q != nil }) {
		return false
	}
	f.closeScanner()
	return true
}

// take returns a queue's next block, io.EOF or errNotYet.
func (f *blockReader) take(q *stripeQueue) (block, error) {
	for scanned := 0; len(q.waiting) == 0; scanned++ {
		if f.ended && q.wanted >= f.blocks {
			return block{}, io.EOF
		}
		if scanned == maxBlocksPerTake {
			return block{}, errNotYet
		}
		var err error
		if f.scanner == nil || f.scanner.next.index > q.wanted {
			err = f.rewind(q.from)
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
	b := q.waiting[0]
	q.waiting, q.bytes = slices.Delete(q.waiting, 0, 1), q.bytes-len(b.text)
	return b, nil
}

// rewind opens the file early enough for every queue.
func (f *blockReader) rewind(from blockStart) error {
	for _, q := range f.queues {
		if q != nil && q.from.index < from.index {
			from = q.from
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
func (f *blockReader) advance() error {
	b, err := f.scanner.scan()
	if errors.Is(err, io.EOF) {
		f.blocks, f.ended, f.withheld = f.scanner.next.index, true, f.scanner.withheld
		f.closeScanner()
		return nil
	}
	if err != nil {
		return err
	}
	stripes := int64(len(f.queues))
	if q := f.queues[b.index%stripes]; q != nil && q.wanted == b.index && q.bytes < maxQueueBytes {
		var buffer []byte
		if last := len(f.spare) - 1; last >= 0 {
			buffer, f.spare = f.spare[last], f.spare[:last]
		}
		b.text = append(buffer, b.text...)
		q.waiting, q.bytes = append(q.waiting, b), q.bytes+len(b.text)
		q.wanted, q.from = b.index+stripes, b.blockStart
	}
	return nil
}

// recycle takes back the memory of a block that was taken.
func (f *blockReader) recycle(b block) {
	if b.text != nil && cap(b.text) <= 4*blockBytes && len(f.spare) <= len(f.queues) {
		f.spare = append(f.spare, b.text[:0])
	}
}

func (f *blockReader) closeScanner() {
	if f.scanner != nil {
		f.scanner.text.close()
	}
	f.scanner, f.spare = nil, nil
}
