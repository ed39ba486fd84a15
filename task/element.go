package task

import (
	"encoding/binary"
	"errors"
)

// A frame's payload is elements. Watermarks travel among the records, so they
// keep their place and cut no frame.
//
//	0                       4      12
//	| length << 2 | tag     | time | data ...
const (
	elementHeaderBytes = 12
	tagBits            = 2

	// MaxRecordBytes is the size limit of an encoded record.
	MaxRecordBytes = 64 << 20
)

type tag uint32

const (
	tagRecord tag = iota
	tagWatermark
	tagIdle // time is 1 for idle and 0 for active
	tagEnd  // time is 0 for the end of input, and endOfBacklog for Output.Loaded
)

const endOfBacklog = 1

func putElementHeader(dst []byte, t tag, at int64, length int) {
	binary.LittleEndian.PutUint64(dst[4:], uint64(at))
	binary.LittleEndian.PutUint32(dst, uint32(length)<<tagBits|uint32(t))
}

// elementBytes returns the size of the element whose header src begins with.
func elementBytes(src []byte) int {
	return elementHeaderBytes + int(binary.LittleEndian.Uint32(src)>>tagBits)
}

// progress is how far a channel has come in event time.
type progress struct {
	Watermark   int64
	Idle, Ended bool
	Loaded      bool
}

func (p progress) loaded() bool { return p.Loaded || p.Watermark == MaxTime }

// A barrier's payload repeats the channel's progress, for a receiver that runs at
// most once and has missed the elements that told it.
//
//	0       8           16                   17
//	| epoch | watermark | loaded << 1 | idle | ended
const barrierBytes = 18

func putBarrier(dst []byte, epoch Epoch, p progress) {
	binary.LittleEndian.PutUint64(dst, uint64(epoch))
	binary.LittleEndian.PutUint64(dst[8:], uint64(p.Watermark))
	dst[16], dst[17] = flag(p.Loaded)<<1|flag(p.Idle), flag(p.Ended)
}

func parseBarrier(src []byte) (Epoch, progress, error) {
	if len(src) != barrierBytes {
		return 0, progress{}, errors.New("a barrier has the wrong size")
	}
	p := progress{Watermark: int64(binary.LittleEndian.Uint64(src[8:])), Idle: src[16]&1 != 0, Loaded: src[16]&2 != 0, Ended: src[17] != 0}
	return Epoch(binary.LittleEndian.Uint64(src)), p, nil
}

func flag(on bool) byte {
	if on {
		return 1
	}
	return 0
}
