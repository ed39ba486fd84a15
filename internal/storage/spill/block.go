package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A stored block, with numbers in little-endian order:
//
//	0        4         5             6              10              14
//	| CRC-32C | version | compression | plain length | payload length | payload
//
// The checksum covers all that follows it.
const (
	blockHeaderBytes = 14
	blockVersion     = 1
	maxBlockBytes    = 1 << 30
)

// Compression is a way to shrink blocks. Its values are stored on disk.
type Compression uint8

// S2 is several times faster than Zstd, which makes smaller blocks.
const (
	NoCompression Compression = iota
	S2
	Zstd
)

// String returns "none", "s2" or "zstd".
func (c Compression) String() string {
	if c > Zstd {
		return fmt.Sprintf("compression %d", uint8(c))
	}
	return [...]string{"none", "s2", "zstd"}[c]
}

// A blockCodec turns plain bytes into stored blocks and back. Its zero value is
// ready, and makes its zstd state on first use.
type blockCodec struct {
	zstdEncoder *zstd.Encoder
	zstdDecoder *zstd.Decoder
}

func blockChecksum(stored []byte) uint32 {
	return crc32.Checksum(stored[4:], crc32.MakeTable(crc32.Castagnoli))
}

// encode overwrites dst with the stored form of plain. What does not shrink is
// stored as it is.
func (c *blockCodec) encode(dst, plain []byte, compression Compression) ([]byte, error) {
	if len(plain) > maxBlockBytes {
		return dst, fmt.Errorf("%d bytes are over the limit of %d for a block", len(plain), maxBlockBytes)
	}
	dst = slices.Grow(dst[:0], blockHeaderBytes)[:blockHeaderBytes]
	dst, err := c.appendCompressed(dst, plain, compression)
	if err != nil {
		return dst, err
	}
	if compression == NoCompression || len(dst)-blockHeaderBytes >= len(plain) {
		compression = NoCompression
		dst = append(dst[:blockHeaderBytes], plain...)
	}
	dst[4], dst[5] = blockVersion, byte(compression)
	binary.LittleEndian.PutUint32(dst[6:], uint32(len(plain)))
	binary.LittleEndian.PutUint32(dst[10:], uint32(len(dst)-blockHeaderBytes))
	binary.LittleEndian.PutUint32(dst, blockChecksum(dst))
	return dst, nil
}

func (c *blockCodec) appendCompressed(dst, plain []byte, compression Compression) ([]byte, error) {
	switch compression {
	case NoCompression:
		return dst, nil
	case S2:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(plain)))
		payload := s2.Encode(dst[len(dst):cap(dst)], plain)
		return dst[:len(dst)+len(payload)], nil
	case Zstd:
		if c.zstdEncoder == nil {
			encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
			if err != nil {
				return dst, err
			}
			c.zstdEncoder = encoder
		}
		return c.zstdEncoder.EncodeAll(plain, dst), nil
	}
	return dst, fmt.Errorf("unknown %s", compression)
}

// decode fills plain from a stored block, which must hold exactly that much. So
// no length read from the disk decides how much memory is used.
func (c *blockCodec) decode(plain, stored []byte) error {
	if len(stored) < blockHeaderBytes {
		return fmt.Errorf("%d bytes are too few for a block", len(stored))
	}
	if want, got := binary.LittleEndian.Uint32(stored), blockChecksum(stored); got != want {
		return fmt.Errorf("checksum is %08x, but %08x was written", got, want)
	}
	if stored[4] != blockVersion {
		return fmt.Errorf("block version is %d, but this build reads version %d", stored[4], blockVersion)
	}
	payload := stored[blockHeaderBytes:]
	plainBytes, payloadBytes := binary.LittleEndian.Uint32(stored[6:]), binary.LittleEndian.Uint32(stored[10:])
	if int(plainBytes) != len(plain) || int(payloadBytes) != len(payload) {
		return fmt.Errorf("block has %d bytes stored as %d, but %d stored as %d were expected",
			plainBytes, payloadBytes, len(plain), len(payload))
	}
	decoded, err := c.decompress(plain, payload, Compression(stored[5]))
	if err == nil && len(decoded) != len(plain) {
		return errBlockLength
	}
	copy(plain, decoded)
	return err
}

var errBlockLength = errors.New("payload differs in length from what the header says")

// decompress uses the memory of room, unless the payload needs none or the decoder wants more.
func (c *blockCodec) decompress(room, payload []byte, compression Compression) (plain []byte, err error) {
	switch compression {
	case NoCompression:
		return payload, nil
	case S2:
		if n, err := s2.DecodedLen(payload); err != nil || n != len(room) {
			return nil, errBlockLength
		}
		return s2.Decode(room, payload)
	case Zstd:
		if c.zstdDecoder == nil {
			c.zstdDecoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
				zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxBlockBytes))
			if err != nil {
				return nil, err
			}
		}
		return c.zstdDecoder.DecodeAll(payload, room[:0:len(room)])
	}
	return nil, fmt.Errorf("unknown %s", compression)
}

func (c *blockCodec) close() {
	if c.zstdDecoder != nil {
		c.zstdDecoder.Close()
	}
	*c = blockCodec{}
}
