package sink

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
)

// Held output is a series of records, each behind its length. A length of inFile says that
// the record which follows is the name of a file with more of them.
const (
	lengthBytes = 4
	inFile      = math.MaxUint32

	spareChunks = 4
)

// A place lies between two records of a lane.
type place struct{ position, sum uint64 }

func (p place) after(record []byte) place {
	return place{p.position + 1, operator.Mix(p.sum, xxh3.Hash(record))}
}

var errBadLane = operator.PermanentError{Err: errors.New("the checkpoint's held output is cut short")}

func nextRecord(data []byte) (record, rest []byte, err error) {
	if len(data) < lengthBytes || int(binary.LittleEndian.Uint32(data)) > len(data)-lengthBytes {
		return nil, nil, errBadLane
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(data))
	return data[lengthBytes:end:end], data[end:], nil
}

// eachHeld visits the records in data, reading one file at a time.
func eachHeld(files plan.OutputStore, data []byte, visit func(record []byte) error) error {
	for len(data) > 0 {
		isName := len(data) >= lengthBytes && binary.LittleEndian.Uint32(data) == inFile
		if isName {
			data = data[lengthBytes:]
		}
		record, rest, err := nextRecord(data)
		if err == nil && isName {
			err = eachInFile(files, string(record), visit)
		} else if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func eachInFile(files plan.OutputStore, name string, visit func(record []byte) error) error {
	if files == nil {
		return errBadLane
	}
	data, err := files.Held(name)
	if err != nil {
		return err
	}
	return eachHeld(nil, data, visit)
}

// A chunk is consecutive records of a lane.
type chunk struct {
	data []byte
	// file is set if data only names it. bytes is the size of the records, wherever they are.
	file  string
	bytes int
	end   place
}

// movedTo returns the chunk that stands for this one's copy in a file.
func (c chunk) movedTo(file string) chunk {
	c.data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, inFile), uint32(len(file)))
	c.data, c.file = append(c.data, file...), file
	return c
}

// A heldQueue is the output that a task has made and its target has not taken.
//
//	released | stable | not stable
type heldQueue struct {
	mu          sync.Mutex // guards the rest
	chunks      []chunk
	spare       [][]byte
	memoryBytes int
	// released is the place before the chunks. Those up to stable may go.
	released place
	stable   uint64
}

// push takes a chunk, and returns memory for the next and how much is held now.
func (q *heldQueue) push(c chunk) (room []byte, memoryBytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.chunks, q.memoryBytes = append(q.chunks, c), q.memoryBytes+len(c.data)
	if n := len(q.spare) - 1; n >= 0 {
		room, q.spare = q.spare[n], q.spare[:n]
	}
	return room, q.memoryBytes
}

// ready counts the stable chunks at the head, until they reach a size. It needs the lock.
func (q *heldQueue) ready(enough int) (chunks, bytes int) {
	for ; chunks < len(q.chunks) && q.chunks[chunks].end.position <= q.stable && bytes < enough; chunks++ {
		bytes += q.chunks[chunks].bytes
	}
	return chunks, bytes
}

// retire drops the chunks that the target has taken. It needs the lock.
func (q *heldQueue) retire(chunks int) {
	q.released = q.chunks[chunks-1].end
	for _, c := range q.chunks[:chunks] {
		q.memoryBytes -= len(c.data)
		if len(q.spare) < spareChunks && c.file == "" && cap(c.data) <= 2*chunkBytes {
			q.spare = append(q.spare, c.data[:0])
		}
	}
	q.chunks = slices.Delete(q.chunks, 0, chunks)
}

// lane returns the queue as a checkpoint holds it.
func (q *heldQueue) lane(name string) Lane {
	q.mu.Lock()
	defer q.mu.Unlock()
	lane := Lane{Name: name, Position: q.released.position, Sum: q.released.sum, Held: make([]byte, 0, q.memoryBytes)}
	for _, c := range q.chunks {
		lane.Held = append(lane.Held, c.data...)
	}
	return lane
}

func (q *heldQueue) files() (names []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.chunks {
		if c.file != "" {
			names = append(names, c.file)
		}
	}
	return names
}
