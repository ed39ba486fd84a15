package journal

import (
	"sync"
	"time"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// A Segment is a file that a Writer will need. Making one takes several syncs, so that is done
// on another goroutine, while entries still go to the one before.
type Segment struct {
	folder       growing
	name         string
	number, room int

	mu            sync.Mutex // guards the rest
	file          disk.File
	err           error
	made, dropped bool
}

func (w *Writer) newSegment(folder growing, room int) *Segment {
	w.segments++
	return &Segment{folder: folder, name: w.id.segment(w.segments - 1), number: w.segments - 1, room: room}
}

// Make blocks. Any goroutine may call it.
func (s *Segment) Make() {
	file, err := s.folder.Begin(s.name, []byte(header), s.room)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file, s.err, s.made = file, err, true
	s.closeIfDropped()
}

func (s *Segment) isMade() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.made
}

func (s *Segment) closeIfDropped() {
	if s.dropped && s.file != nil {
		_ = s.file.Close() // It holds no entry.
	}
}

// Rotate moves on to the next segment if that has been made. When the open one is mostly
// full, it returns the next for the caller to Make, and should be called again after that.
func (w *Writer) Rotate(now time.Duration) *Segment {
	switch folder, grows := w.objects.(growing); {
	case w.next != nil && w.next.isMade():
		if err := w.moveTo(w.next); err != nil {
			w.room = 2 * w.size // The open one serves a little longer.
		}
		w.next, w.openedAt = nil, now
	case grows && w.next == nil && w.file != nil && w.size >= w.room*3/4:
		perSecond := float64(w.size) / max(now-w.openedAt, time.Millisecond).Seconds()
		w.next = w.newSegment(folder, min(max(int(perSecond), leastRoom), mostRoom))
		return w.next
	}
	return nil
}

// moveTo makes a segment the open one, and tells the one before it of that.
func (w *Writer) moveTo(s *Segment) error {
	if s.err != nil {
		return s.err
	}
	_ = w.end(continues) // All that counts has been synced.
	w.file, w.size, w.room, w.kept = s.file, len(header), s.room, s.number
	return nil
}

func (w *Writer) dropNext() {
	if s := w.next; s != nil {
		w.next = nil
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dropped = true
		s.closeIfDropped()
	}
}
