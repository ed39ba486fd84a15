package file

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	sniffBytes = 64 << 10
	// maxZstdWindowBytes is what the zstd program accepts by default.
	maxZstdWindowBytes = 128 << 20

	charsetHint = "save the file as UTF-8, or in Go name its encoding with file.Charset"
)

// A text is a file's content as UTF-8, however it was saved.
type text struct {
	*bufio.Reader
	raw     *rawReader
	charset encoding.Encoding
	zstd    *zstd.Decoder
	// verbatim says that offsets in the text are offsets in the file.
	verbatim bool
	packed   bool
	// cutShort says that the compressed data of a followed file has run out.
	cutShort bool
	// holeBytes counts the zeros before the text.
	holeBytes int64
	// newline ends a line. The CR of a CRLF stays in the line, as white space.
	newline byte
}

func newText(raw *rawReader) *text {
	size := int64(sniffBytes)
	if raw.limit != nil && !raw.repacked {
		size = min(size, raw.limit.size+1) // A folder may have very many small files.
	}
	return &text{Reader: bufio.NewReaderSize(raw, int(size)), raw: raw, verbatim: true, newline: '\n'}
}

func openText(v section, charset encoding.Encoding) (*text, error) {
	raw, err := v.open()
	if err != nil {
		return nil, err
	}
	t := newText(raw)
	t.charset = charset
	if err := t.prepare(t.unpack, t.skipHole, t.decode, checkText, t.findNewline); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// prepare shows each stage the beginning of the text, as the stages before have left it.
func (t *text) prepare(stages ...func(head []byte) error) error {
	for _, stage := range stages {
		head, err := t.Peek(t.Size())
		if err == nil || errors.Is(err, io.EOF) {
			err = stage(head)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *text) unpackThrough(r io.Reader) {
	switch v := t.raw.section; {
	case v.repacked:
		r = io.LimitReader(r, v.limit.size)
	case v.limit != nil:
		r = unfinishedReader{r, &t.cutShort}
	}
	t.packed = true
	t.readThrough(r)
}

// An unfinishedReader unpacks as much as has been written.
type unfinishedReader struct {
	io.Reader
	cutShort *bool
}

func (r unfinishedReader) Read(p []byte) (int, error) {
	if *r.cutShort {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	*r.cutShort = errors.Is(err, io.ErrUnexpectedEOF)
	if *r.cutShort {
		err = io.EOF
	}
	return n, err
}

func (t *text) readThrough(r io.Reader) {
	t.Reader, t.verbatim = bufio.NewReaderSize(r, sniffBytes), false
}

func (t *text) unpack(head []byte) error {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	skippableFrame := len(head) >= 4 && head[0]&0xF0 == 0x50 && string(head[1:4]) == "\x2A\x4D\x18"
	switch {
	case starts("\x1F\x8B"):
		r, err := gzip.NewReader(t.Reader)
		if err != nil {
			return err
		}
		t.unpackThrough(r)
	case starts("\x28\xB5\x2F\xFD") || skippableFrame:
		r, err := zstd.NewReader(t.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
		if err != nil {
			return err
		}
		t.zstd = r
		t.unpackThrough(r)
	case starts("PK\x03\x04"), starts("\xD0\xCF\x11\xE0"):
		return errors.New("it is a zip archive or a spreadsheet; unpack it, or save it as CSV")
	case starts("PAR1\x15"):
		return errors.New("it is a Parquet file; read it with the format of package parquet")
	case starts("BZh"), starts("\xFD7zXZ"), starts("\x04\x22\x4D\x18"):
		return errors.New("it is packed with bzip2, xz or lz4; only gzip and zstd can be read")
	}
	return nil
}

// skipHole passes over the zeros that a followed file begins with if it was truncated under
// a writer that does not append. No encoding begins with four.
func (t *text) skipHole(head []byte) error {
	if t.raw.limit == nil || !bytes.HasPrefix(head, []byte("\x00\x00\x00\x00")) {
		return nil
	}
	if t.verbatim {
		t.holeBytes = min(dataStart(t.raw.file), t.raw.limit.size)
		t.seek(t.holeBytes)
	}
	for {
		next, err := t.Peek(t.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		zeros := len(next) - len(bytes.TrimLeft(next, "\x00"))
		if zeros == 0 {
			return nil
		}
		_, _ = t.Discard(zeros) // They are in the buffer.
		t.holeBytes += int64(zeros)
	}
}

// decode makes the text UTF-8. A byte order mark overrides the charset.
func (t *text) decode(head []byte) error {
	mark := ""
	if bytes.HasPrefix(head, []byte("\xFF\xFE")) || bytes.HasPrefix(head, []byte("\xFE\xFF")) {
		mark = byteOrderMark // The decoder drops it, but stored positions count it.
	} else if t.charset == unicode.UTF8 {
		return nil // So a restore can seek, and a bad byte is reported instead of replaced.
	}
	decoded := transform.NewReader(t.Reader, unicode.BOMOverride(t.charset.NewDecoder()))
	t.readThrough(io.MultiReader(strings.NewReader(mark), decoded))
	return nil
}

// checkText refuses as a whole a file in which every line would be a bad record.
func checkText(head []byte) error {
	head = bytes.TrimPrefix(head, []byte(byteOrderMark))
	if len(head) > 1 && bytes.IndexByte(head[:min(len(head), 4)], 0) >= 0 {
		return errors.New("it begins with zero bytes, so it is UTF-32, UTF-16 without a byte order mark, or not text; " + charsetHint)
	}
	return nil
}

// findNewline takes CR if the first line and most others end in it alone. A cell may
// hold line ends of the other kind.
func (t *text) findNewline(head []byte) error {
	text := bytes.TrimRight(head, "\r\n")
	count := func(end string) int { return bytes.Count(text, []byte(end)) }
	first, _, _ := bytes.Cut(text, []byte("\n"))
	if bytes.IndexByte(bytes.TrimRight(first, "\r"), '\r') >= 0 && count("\r")-count("\r\n")-count("\r\r\n") > count("\n") {
		t.newline = '\r'
	}
	return nil
}

// seek moves a verbatim text to an offset.
func (t *text) seek(offset int64) {
	t.raw.offset = offset
	t.Reset(t.raw)
}

func (t *text) close() {
	if t.zstd != nil {
		t.zstd.Close()
	}
	t.raw.close()
}
