package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// A file is its header, which ends with the version, and then entries:
//
//	0        4              8              12
//	| length | sum of data  | sum of these | data ...
//
// The last sum also covers the entry's offset, so that data cannot pass for an entry.
const (
	header           = "RPRSJNL\x02"
	entryHeaderBytes = 12
	// firstHeader is that of version 1, whose segments have no last entry that says so.
	firstHeader = "RPRSJNL\x01"
)

// The data of a file's last entry, if its writer came to an orderly end.
const (
	ends      = ""
	continues = "\x00" // in a later segment, which has its header by then
)

func checksum(start uint32, data []byte) uint32 {
	return crc32.Update(start, crc32.MakeTable(crc32.Castagnoli), data)
}

func appendEntry(dst []byte, offset int, data []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(data)))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(0, data))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(uint32(offset), dst[len(dst)-8:]))
	return append(dst, data...)
}

func entryAt(file []byte, offset int) (data []byte, whole bool) {
	rest := file[offset:]
	if len(rest) < entryHeaderBytes || binary.LittleEndian.Uint32(rest[8:]) != checksum(uint32(offset), rest[:8]) {
		return nil, false
	}
	length := int(binary.LittleEndian.Uint32(rest))
	if length > len(rest)-entryHeaderBytes {
		return nil, false
	}
	data = rest[entryHeaderBytes : entryHeaderBytes+length]
	return data, binary.LittleEndian.Uint32(rest[4:]) == checksum(0, data)
}

// A content is what can be read of one file.
type content struct {
	entries [][]byte
	// header is empty if the file was never begun.
	header string
	// closed says that the file has its last entry, and continued that this is continues.
	closed, continued bool
	// roomy says that zeros follow the entries, so none is torn or cut off.
	roomy bool
}

func damaged(path, format string, args ...any) error {
	return &checkpoint.DamagedError{File: path, Reason: fmt.Sprintf(format, args...)}
}

// parse reads a file. Only the last write can be torn, since each is synced before the next
// begins. So a bad entry ends the file, unless a good one follows it. Even with an error it
// returns all the entries that are whole.
func parse(file []byte, path string) (c content, err error) {
	used := len(bytes.TrimRight(file, "\x00"))
	if used <= len(header) && !bytes.HasPrefix(file, []byte(header)) && !bytes.HasPrefix(file, []byte(firstHeader)) {
		return c, nil
	}
	c.header = string(file[:len(header)])
	if c.header != header && c.header != firstHeader {
		err = damaged(path, "it begins with %q, and this build reads %q", c.header, header)
	}
	end := len(header)
	for offset := end; offset < used; {
		data, whole := entryAt(file, offset)
		if !whole {
			offset++
			continue
		}
		if offset > end && err == nil {
			err = damaged(path, "the entry at byte %d fails its checksum", end)
		}
		c.continued = string(data) == continues
		c.closed = c.continued || string(data) == ends
		if !c.closed {
			c.entries = append(c.entries, data)
		}
		offset += entryHeaderBytes + len(data)
		end = offset
	}
	c.roomy = bytes.HasPrefix(file[end:], make([]byte, entryHeaderBytes))
	return c, err
}

// sealedFile returns entries as one file that ends.
func sealedFile(entries [][]byte) []byte {
	size := len(header) + entryHeaderBytes
	for _, entry := range entries {
		size += entryHeaderBytes + len(entry)
	}
	file := append(make([]byte, 0, size), header...)
	for _, entry := range entries {
		file = appendEntry(file, len(file), entry)
	}
	return appendEntry(file, len(file), []byte(ends))
}

func parseSealed(file []byte, path string) ([][]byte, error) {
	c, err := parse(file, path)
	if err == nil && !c.closed {
		err = damaged(path, "it is cut short")
	}
	return c.entries, err
}
