package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
)

// Every file is a header, some blocks, and an empty block that marks the end:
//
//	header: magic (7) | version (1)
//	block:  length (4) | checksum (4) | payload
//
// A checksum is the CRC-32C of the header and of all lengths and payloads so far.
// So blocks cannot change places, and the last checksum stands for the whole file.
const (
	magicBytes       = 7
	blockHeaderBytes = 8
	maxBlockBytes    = 1 << 30

	// writeBytes is how much a writer gathers for one write.
	writeBytes = 64 << 10
)

// A magic says what a file holds.
type magic string

const (
	recordMagic   magic = "RPRSREC"
	manifestMagic magic = "RPRSMAN"
	partMagic     magic = "RPRSPRT"
	heldMagic     magic = "RPRSHLD"
	ownerMagic    magic = "RPRSJOB"
)

// version returns the one that is written. Earlier ones are read as they are.
func (m magic) version() byte {
	if m == partMagic {
		return 2 // A value may be a chunk of several, or have increments behind it.
	}
	return 1
}

func extend(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// A blockWriter writes a file. A payload is appended to buf, or lent, between begin and end.
type blockWriter struct {
	to  io.Writer
	buf []byte
	// lent is written from where it lies. It is all of the open block.
	lent      []lentBytes
	lentBytes int
	parts     [][]byte
	start     int // of the open block
	sum       uint32
}

// lentBytes belong at a place in buf.
type lentBytes struct {
	at   int
	data []byte
}

func newBlockWriter(to io.Writer, kind magic) *blockWriter {
	header := append(append(make([]byte, 0, 512), kind...), kind.version())
	return &blockWriter{to: to, buf: header, sum: extend(0, header)}
}

func (w *blockWriter) begin() {
	w.start = len(w.buf)
	w.buf = binary.LittleEndian.AppendUint64(w.buf, 0)
}

// lend adds bytes that stay as they are until end.
func (w *blockWriter) lend(data []byte) {
	w.lent, w.lentBytes = append(w.lent, lentBytes{len(w.buf), data}), w.lentBytes+len(data)
}

func (w *blockWriter) payloadBytes() int {
	return len(w.buf) + w.lentBytes - w.start - blockHeaderBytes
}

func (w *blockWriter) end() error {
	if w.payloadBytes() > maxBlockBytes {
		return fmt.Errorf("a snapshot holds %d bytes outside its keyed state, over the limit of %d", w.payloadBytes(), maxBlockBytes)
	}
	from := w.start + blockHeaderBytes
	w.parts = append(w.parts[:0], w.buf[:from])
	for _, lent := range w.lent {
		w.parts, from = append(w.parts, w.buf[from:lent.at], lent.data), lent.at
	}
	w.parts = append(w.parts, w.buf[from:])

	header := w.buf[w.start:]
	binary.LittleEndian.PutUint32(header, uint32(w.payloadBytes()))
	w.sum = extend(w.sum, header[:4])
	for _, part := range w.parts[1:] {
		w.sum = extend(w.sum, part)
	}
	binary.LittleEndian.PutUint32(header[4:], w.sum)

	var err error
	switch {
	case len(w.lent) > 0:
		for i := 0; i < len(w.parts) && err == nil; i++ {
			_, err = w.to.Write(w.parts[i])
		}
	case len(w.buf) < writeBytes && w.payloadBytes() > 0:
		return nil
	default:
		_, err = w.to.Write(w.buf)
	}
	w.buf, w.lent, w.lentBytes = w.buf[:0], w.lent[:0], 0
	return err
}

// block writes a payload. An empty one ends the file.
func (w *blockWriter) block(payload []byte) error {
	w.begin()
	w.buf = append(w.buf, payload...)
	return w.end()
}

func (w *blockWriter) finish() error { return w.block(nil) }

// A DamagedError says that a file is missing or does not hold what was written.
// A failure to reach the file is another error, since trying again may cure that.
type DamagedError struct {
	File   string
	Reason string
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("checkpoint file %s is damaged: %s", e.File, e.Reason)
}

// A blockReader reads a file, and hands out nothing that it has not checked.
type blockReader struct {
	file   io.Closer
	from   *bufio.Reader
	place  string
	buf    bytes.Buffer
	offset int64
	sum    uint32
}

func openBlocks(objects Objects, name string, kind magic) (*blockReader, error) {
	r := &blockReader{place: objects.Locate(name)}
	file, err := objects.Get(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.damaged("it is missing")
	}
	if err != nil {
		return nil, err
	}
	r.file, r.from = file, bufio.NewReaderSize(file, 1024)
	header, err := r.take(magicBytes + 1)
	switch {
	case err != nil:
	case magic(header[:magicBytes]) != kind:
		err = r.damaged("it does not start with %s", kind)
	case header[magicBytes] < 1 || header[magicBytes] > kind.version():
		err = r.damaged("it has format version %d and this build reads up to version %d; did a newer Reprise write it?",
			header[magicBytes], kind.version())
	default:
		r.sum = extend(0, header)
		return r, nil
	}
	r.close()
	return nil, err
}

// close has no error to report, since nothing was written.
func (r *blockReader) close() { _ = r.file.Close() }

func (r *blockReader) damaged(format string, args ...any) error {
	return &DamagedError{File: r.place, Reason: fmt.Sprintf(format, args...)}
}

// take lends the next n bytes. Its buffer grows with what arrives, so a damaged
// length costs no memory.
func (r *blockReader) take(n int) ([]byte, error) {
	r.buf.Reset()
	read, err := io.CopyN(&r.buf, r.from, int64(n))
	r.offset += read
	if err == io.EOF { //nolint:errorlint // a connection that broke may wrap io.EOF, and is no damage
		return nil, r.damaged("it is cut short at byte %d", r.offset)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.place, err)
	}
	return r.buf.Bytes(), nil
}

// next lends a payload until the next call. It is empty at the end of the file.
func (r *blockReader) next() ([]byte, error) {
	start := r.offset
	header, err := r.take(blockHeaderBytes)
	if err != nil {
		return nil, err
	}
	length, want := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	if length > maxBlockBytes {
		return nil, r.damaged("the block at byte %d claims %d bytes", start, length)
	}
	r.sum = extend(r.sum, header[:4])
	payload, err := r.take(int(length))
	if err != nil {
		return nil, err
	}
	r.sum = extend(r.sum, payload)
	if r.sum != want {
		return nil, r.damaged("the block at byte %d fails its checksum", start)
	}
	return payload, nil
}

// singleBlock returns a whole file that holds one payload.
func singleBlock(kind magic, payload []byte) ([]byte, error) {
	var file bytes.Buffer
	w := newBlockWriter(&file, kind)
	err := errors.Join(w.block(payload), w.finish())
	return file.Bytes(), err
}

func putSingleBlock(objects Objects, name string, kind magic, payload []byte) error {
	file, err := singleBlock(kind, payload)
	if err != nil {
		return err
	}
	return Put(objects, name, file)
}

func readSingleBlock(objects Objects, name string, kind magic) ([]byte, error) {
	r, err := openBlocks(objects, name, kind)
	if err != nil {
		return nil, err
	}
	defer r.close()
	payload, err := r.next()
	if err != nil {
		return nil, err
	}
	payload = bytes.Clone(payload)
	more, err := r.next()
	if len(more) > 0 {
		err = r.damaged("it has more than one block")
	}
	return payload, err
}
