package file

import (
	"encoding/binary"
	"errors"
	"math"
)

const (
	plainPositionVersion  = 1
	extentPositionVersion = 2
)

// A mark is the start of a block in a file's unpacked text.
type mark struct {
	index  int64 // blocks before it
	offset int64 // bytes before it
	lines  int64 // lines before it
}

// A position is the end of the last record that a stripe gave. The zero position
// is the beginning, and is stored as no bytes. Any other is a version byte, then
// its fields as unsigned varints, and last the extent's path.
type position struct {
	mark
	used int64  // bytes of the block that were read
	sum  uint64 // their hash, to notice a file that has changed
	// extent is the file as it was opened or, if it is followed, as far as it is to be read.
	extent extent
	// done says that a followed file's extent has nothing more for the stripe.
	done bool
	// gone says that the file was then found nowhere.
	gone bool
}

func (p position) followed() bool { return p.extent.path != "" }

func (p *position) flags() [5]*bool {
	return [...]*bool{&p.extent.packed, &p.extent.whole, &p.extent.growing, &p.done, &p.gone}
}

func (p position) append(dst []byte) []byte {
	var flags uint64
	for i, set := range p.flags() {
		if *set {
			flags |= 1 << i
		}
	}
	e, version := p.extent, byte(extentPositionVersion)
	fields := []uint64{
		uint64(p.index), uint64(p.offset), uint64(p.lines), uint64(p.used), p.sum,
		uint64(e.size), e.tail, uint64(e.modified), e.first, e.second, flags, e.inode,
	}
	if e == (extent{}) {
		if p.used == 0 {
			return dst
		}
		fields, version = fields[:5], plainPositionVersion
	}
	dst = append(dst, version)
	for _, field := range fields {
		dst = binary.AppendUvarint(dst, field)
	}
	return append(dst, e.path...)
}

func parsePosition(data []byte) (position, error) {
	if len(data) == 0 {
		return position{}, nil
	}
	var f [12]uint64
	count, plain := len(f), data[0] == plainPositionVersion
	if plain {
		count = 5
	} else if data[0] != extentPositionVersion {
		return position{}, errors.New("the position was stored by an unknown version")
	}
	data = data[1:]
	for i := range count {
		value, n := binary.Uvarint(data)
		if n <= 0 {
			return position{}, errors.New("the position is cut short")
		}
		f[i], data = value, data[n:]
	}
	p := position{
		mark: mark{int64(f[0]), int64(f[1]), int64(f[2])}, used: int64(f[3]), sum: f[4],
		extent: extent{path: string(data), size: int64(f[5]), tail: f[6], modified: int64(f[7]), first: f[8], second: f[9], inode: f[11]},
	}
	for i, set := range p.flags() {
		*set = f[10]&(1<<i) != 0
	}
	bare := p.extent == extent{}
	if bare != plain || plain && p.used == 0 || max(f[0], f[1], f[2], f[3], f[5]) > math.MaxInt64/2 {
		return position{}, errors.New("the position is damaged")
	}
	return p, nil
}
