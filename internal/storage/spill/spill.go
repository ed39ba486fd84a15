// Package spill keeps on disk what the in-flight and causal logs have no memory for.
package spill

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
)

const spillFileBytes = 64 << 20

// A File is a scratch file that vanishes when it is closed.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// A Block says where a Spill has put some bytes. The zero Block is no block.
type Block struct {
	file          *spillFile
	offset        uint32
	plain, stored uint32
}

// Len returns the number of bytes that were given to Write.
func (b Block) Len() int { return int(b.plain) }

// Stored returns the number of bytes that the block takes on disk.
func (b Block) Stored() int { return int(b.stored) }

// A Spill keeps blocks of up to 1 GiB on disk, checksummed and perhaps
// compressed. It appends to a series of files of about 64 MiB, and closes each
// when its last block is freed. So if blocks are freed in roughly the order they
// were written, it uses little more disk than its live blocks need.
//
// Nothing is synced: a spill does not outlive its process. A Spill is for one
// goroutine at a time.
type Spill struct {
	open        func() (File, error)
	compression Compression
	fileBytes   int
	codec       blockCodec
	scratch     []byte
	files       []*spillFile // all that are open
	current     *spillFile   // the one being appended to, if any
	closeErr    error        // the first failure to close a file
	closed      bool
}

type spillFile struct {
	file   File // nil once closed
	end    int
	blocks int
}

// New returns an empty Spill, which calls open whenever it needs a file.
func New(open func() (File, error), c Compression) *Spill {
	return &Spill{open: open, compression: c, fileBytes: spillFileBytes}
}

// Write stores a copy of block. After an error, such as a full disk, earlier
// blocks can still be read and Write may be tried again.
func (s *Spill) Write(block []byte) (Block, error) {
	if s.closed {
		return Block{}, fmt.Errorf("spill: write: %w", fs.ErrClosed)
	}
	var err error
	if s.scratch, err = s.codec.encode(s.scratch, block, s.compression); err != nil {
		return Block{}, fmt.Errorf("spill: %w", err)
	}
	if s.current == nil {
		file, err := s.open()
		if err != nil {
			return Block{}, fmt.Errorf("spill: open a file: %w", err)
		}
		s.current = &spillFile{file: file}
		s.files = append(s.files, s.current)
	}
	f := s.current
	n, err := f.file.WriteAt(s.scratch, int64(f.end))
	if err == nil && n < len(s.scratch) {
		err = io.ErrShortWrite
	}
	if err != nil {
		s.closeIfEmpty(f)
		return Block{}, fmt.Errorf("spill: write %d bytes at offset %d: %w", len(s.scratch), f.end, err)
	}
	b := Block{file: f, offset: uint32(f.end), plain: uint32(len(block)), stored: uint32(n)}
	f.blocks++
	f.end += n
	if f.end >= s.fileBytes {
		s.current = nil
	}
	return b, nil
}

// Read returns the bytes of b, checked against their checksum. It overwrites dst
// from its start, and allocates only if dst's capacity is less than b.Len().
func (s *Spill) Read(b Block, dst []byte) ([]byte, error) {
	if b.file == nil || b.file.file == nil {
		return nil, fmt.Errorf("spill: read the block at offset %d: %w", b.offset, fs.ErrClosed)
	}
	s.scratch = slices.Grow(s.scratch[:0], b.Stored())[:b.stored]
	// A ReaderAt may report the end of the file along with a complete read.
	if n, err := b.file.file.ReadAt(s.scratch, int64(b.offset)); n < len(s.scratch) {
		if err == nil || errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, fmt.Errorf("spill: read the block at offset %d: %w", b.offset, err)
	}
	dst = slices.Grow(dst[:0], b.Len())[:b.plain]
	if err := s.codec.decode(dst, s.scratch); err != nil {
		return nil, fmt.Errorf("spill: the block at offset %d is corrupt: %w", b.offset, err)
	}
	return dst, nil
}

// Free gives up b, which must not be read or freed again. It does nothing for
// the zero Block, or after Close.
func (s *Spill) Free(b Block) {
	if b.file == nil || s.closed {
		return
	}
	if b.file.blocks == 0 {
		panic(fmt.Sprintf("spill: the block at offset %d was freed twice", b.offset))
	}
	b.file.blocks--
	s.closeIfEmpty(b.file)
}

func (s *Spill) closeIfEmpty(f *spillFile) {
	if f.blocks > 0 {
		return
	}
	s.closeFile(f)
	s.files = slices.DeleteFunc(s.files, func(other *spillFile) bool { return other == f })
	if s.current == f {
		s.current = nil
	}
}

func (s *Spill) closeFile(f *spillFile) {
	if err := f.file.Close(); err != nil && s.closeErr == nil {
		s.closeErr = fmt.Errorf("spill: close a file: %w", err)
	}
	f.file = nil
}

// Close drops all blocks. It returns the first error met in closing any file.
func (s *Spill) Close() error {
	for _, f := range s.files {
		s.closeFile(f)
	}
	s.codec.close()
	s.files, s.current, s.scratch, s.closed = nil, nil, nil, true
	return s.closeErr
}
