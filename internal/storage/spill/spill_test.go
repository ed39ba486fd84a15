package spill

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A spillDisk is a disk in memory that fails on request.
type spillDisk struct {
	files             []*spillDiskFile
	open              int
	short             bool // writes stop halfway, and return writeErr
	openErr, writeErr error
	closeErr          error
}

type spillDiskFile struct {
	disk *spillDisk
	data []byte
}

func (d *spillDisk) create() (File, error) {
	if d.openErr != nil {
		return nil, d.openErr
	}
	f := &spillDiskFile{disk: d, data: make([]byte, 0, 1<<20)}
	d.files = append(d.files, f)
	d.open++
	return f, nil
}

func (f *spillDiskFile) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, f.data[offset:])
	if int(offset)+n == len(f.data) {
		return n, io.EOF
	}
	return n, nil
}

func (f *spillDiskFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.disk.short {
		p = p[:len(p)/2]
	}
	f.data = append(f.data[:offset], p...)
	return len(p), f.disk.writeErr
}

func (f *spillDiskFile) Close() error {
	f.disk.open--
	return f.disk.closeErr
}

func forEachCompression(t *testing.T, test func(*testing.T, *Spill, *spillDisk)) {
	for _, c := range []Compression{NoCompression, S2, Zstd} {
		t.Run(c.String(), func(t *testing.T) {
			disk := &spillDisk{}
			s := New(disk.create, c)
			test(t, s, disk)
			require.NoError(t, s.Close())
			assert.Zero(t, disk.open)
		})
	}
}

func spillText(n int) []byte { return bytes.Repeat([]byte("auction bid "), n/12+1)[:n] }

func mustSpill(t *testing.T, s *Spill, plain []byte) Block {
	t.Helper()
	b, err := s.Write(plain)
	require.NoError(t, err)
	return b
}

func assertSpilled(t *testing.T, s *Spill, b Block, want []byte) {
	t.Helper()
	got, err := s.Read(b, nil)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got), "a block of %d bytes came back changed", len(want))
}

func TestSpillReturnsWhatWasWritten(t *testing.T) {
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	forEachCompression(t, func(t *testing.T, s *Spill, _ *spillDisk) {
		written := map[Block][]byte{}
		for _, n := range []int{0, 1, 13, 256, 32 << 10, len(noise)} {
			text, raw := mustSpill(t, s, spillText(n)), mustSpill(t, s, noise[:n])
			written[text], written[raw] = spillText(n), noise[:n]
			assert.Equal(t, n, text.Len())
			assert.Equal(t, n+blockHeaderBytes, raw.Stored(), "noise is stored as it is")
			assert.Equal(t, n >= 256 && s.compression != NoCompression, text.Stored() < n)
		}
		require.Len(t, written, 12)
		for b, want := range written {
			assertSpilled(t, s, b, want)
		}
	})
}

func TestSpillAllocatesNothingPerBlock(t *testing.T) {
	forEachCompression(t, func(t *testing.T, s *Spill, _ *spillDisk) {
		plain, dst := spillText(8<<10), make([]byte, 8<<10)
		var got []byte
		assert.Zero(t, testing.AllocsPerRun(50, func() {
			b, _ := s.Write(plain)
			got, _ = s.Read(b, dst)
		}))
		require.Equal(t, plain, got)
		assert.Same(t, &dst[0], &got[0])
	})
}

func TestSpillClosesFilesAsTheyEmpty(t *testing.T) {
	forEachCompression(t, func(t *testing.T, s *Spill, disk *spillDisk) {
		s.fileBytes = 4 * (blockHeaderBytes + 1)
		var blocks []Block
		for i := range byte(40) {
			blocks = append(blocks, mustSpill(t, s, []byte{i}))
			if i >= 4 {
				assertSpilled(t, s, blocks[i-4], []byte{i - 4})
				s.Free(blocks[i-4])
			}
			require.LessOrEqual(t, disk.open, 2)
		}
		assert.Len(t, disk.files, 10)
		for _, b := range blocks[36:] {
			s.Free(b)
		}
		s.Free(Block{})
		assert.Zero(t, disk.open)
		assert.Panics(t, func() { s.Free(blocks[0]) })
		_, err := s.Read(blocks[0], nil)
		assert.ErrorIs(t, err, fs.ErrClosed)
	})
}

func TestSpillOutlivesAFullDisk(t *testing.T) {
	forEachCompression(t, func(t *testing.T, s *Spill, disk *spillDisk) {
		disk.openErr = syscall.EMFILE
		_, err := s.Write(spillText(100))
		assert.ErrorIs(t, err, syscall.EMFILE)
		disk.openErr = nil
		before := mustSpill(t, s, spillText(100))

		disk.short = true
		_, err = s.Write(spillText(200))
		assert.ErrorIs(t, err, io.ErrShortWrite)
		disk.writeErr = syscall.ENOSPC
		_, err = s.Write(spillText(200))
		assert.ErrorIs(t, err, syscall.ENOSPC)

		disk.short, disk.writeErr = false, nil
		assertSpilled(t, s, mustSpill(t, s, spillText(300)), spillText(300))
		assertSpilled(t, s, before, spillText(100))
	})
}

func TestSpillNoticesEveryDamagedByte(t *testing.T) {
	forEachCompression(t, func(t *testing.T, s *Spill, disk *spillDisk) {
		first, second := mustSpill(t, s, spillText(50)), mustSpill(t, s, spillText(200))
		file, place := disk.files[0], fmt.Sprintf("offset %d", first.Stored())
		for i := first.Stored(); i < len(file.data); i++ {
			file.data[i] ^= 0x10
			_, err := s.Read(second, nil)
			require.ErrorContains(t, err, place+" is corrupt")
			file.data[i] ^= 0x10
		}
		file.data = file.data[:len(file.data)-1]
		_, err := s.Read(second, nil)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.ErrorContains(t, err, place)
	})
}

func TestSpillAfterClose(t *testing.T) {
	disk := &spillDisk{closeErr: errors.New("bad disk")}
	s := New(disk.create, S2)
	b := mustSpill(t, s, spillText(10))
	assert.ErrorIs(t, s.Close(), disk.closeErr)
	s.Free(b)
	_, err := s.Write(nil)
	assert.ErrorIs(t, err, fs.ErrClosed)
	_, err = s.Read(b, nil)
	assert.ErrorIs(t, err, fs.ErrClosed)
	assert.Zero(t, disk.open)
}

func TestBlockFormat(t *testing.T) {
	var codec blockCodec
	stored, err := codec.encode(nil, []byte("bid"), NoCompression)
	require.NoError(t, err)
	assert.Equal(t, "01"+"00"+"03000000"+"03000000"+"626964", hex.EncodeToString(stored[4:]))

	stored[4] = 9
	binary.LittleEndian.PutUint32(stored, blockChecksum(stored))
	assert.ErrorContains(t, codec.decode(make([]byte, 3), stored), "version is 9")
	_, err = codec.encode(nil, []byte("bid"), Zstd+1)
	assert.ErrorContains(t, err, "unknown compression 3")
}

func FuzzBlock(f *testing.F) {
	var codec blockCodec
	f.Cleanup(codec.close)
	for _, c := range []Compression{NoCompression, S2, Zstd} {
		stored, err := codec.encode(nil, spillText(300), c)
		require.NoError(f, err)
		f.Add(stored, uint16(300))
	}
	f.Fuzz(func(t *testing.T, data []byte, plainBytes uint16) {
		// With a right checksum, damage reaches the decompressors.
		stored := bytes.Clone(data)
		if len(stored) >= blockHeaderBytes {
			binary.LittleEndian.PutUint32(stored, blockChecksum(stored))
		}
		zeros, ones := make([]byte, plainBytes), bytes.Repeat([]byte{1}, int(plainBytes))
		if codec.decode(zeros, stored) == nil {
			require.NoError(t, codec.decode(ones, stored))
			require.Equal(t, zeros, ones, "a block that decodes must fill its destination")
		}

		stored, err := codec.encode(nil, data, Compression(plainBytes%3))
		require.NoError(t, err)
		plain := make([]byte, len(data))
		require.NoError(t, codec.decode(plain, stored))
		require.True(t, bytes.Equal(data, plain))
	})
}
