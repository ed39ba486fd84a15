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
	tagEnd  // time is 0 for the end of input, or else the Start of Output.Loaded
)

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
	Loaded      Start
}

// A barrier's payload repeats the channel's progress, for a receiver that runs at
// most once and has missed the elements that told it.
//
//	0       8           16     17      18
//	| epoch | watermark | idle | ended | loaded, unless that is 0
const (
	barrierBytes       = 18
	loadedBarrierBytes = barrierBytes + 8
)

// putBarrier returns how much of dst it has used.
func putBarrier(dst []byte, epoch Epoch, p progress) int {
	binary.LittleEndian.PutUint64(dst, uint64(epoch))
	binary.LittleEndian.PutUint64(dst[8:], uint64(p.Watermark))
	dst[16], dst[17] = flag(p.Idle), flag(p.Ended)
	if p.Loaded == 0 {
		return barrierBytes
	}
	binary.LittleEndian.PutUint64(dst[barrierBytes:], uint64(p.Loaded))
	return loadedBarrierBytes
}

func parseBarrier(src []byte) (Epoch, progress, error) {
	if len(src) != barrierBytes && len(src) != loadedBarrierBytes {
		return 0, progress{}, errors.New("a barrier has the wrong size")
	}
	p := progress{Watermark: int64(binary.LittleEndian.Uint64(src[8:])), Idle: src[16] != 0, Ended: src[17] != 0}
	if len(src) == loadedBarrierBytes {
		p.Loaded = Start(binary.LittleEndian.Uint64(src[barrierBytes:]))
	}
	return Epoch(binary.LittleEndian.Uint64(src)), p, nil
}

func flag(on bool) byte {
	if on {
		return 1
	}
	return 0
}
