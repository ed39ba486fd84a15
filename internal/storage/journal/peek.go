package journal

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// A Listed journal is what a store held of one at some moment.
type Listed struct {
	ID
	// Sealed says that it has ended, and Leased that its writer may still append.
	Sealed, Leased bool
	segments       []string
}

// List returns the journals in a store, oldest first.
func List(objects checkpoint.Objects) (journals []Listed, err error) {
	names, err := objects.List(prefix)
	for _, name := range names {
		id, ok := idOf(name)
		if !ok {
			continue
		}
		if len(journals) == 0 || journals[len(journals)-1].ID != id {
			journals = append(journals, Listed{ID: id})
		}
		switch j := &journals[len(journals)-1]; {
		case name == id.file(sealedSuffix):
			j.Sealed = true
		case name == id.file(leaseSuffix):
			j.Leased = true
		case id.isSegment(name):
			j.segments = append(j.segments, name)
		}
	}
	return journals, err
}

// Peek visits the entries without fencing the writer. Unless the journal is sealed, that
// is no basis for a recovery: the last entry may never count, and more may follow.
func (j Listed) Peek(objects checkpoint.Objects, visit func(entry []byte) error) error {
	names := j.segments
	if j.Sealed {
		names = []string{j.file(sealedSuffix)}
	}
	for _, name := range names {
		file, err := read(objects, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // A checkpoint has covered it since the listing.
		}
		if err != nil {
			return err
		}
		c, err := parse(beforeRoom(file), objects.Locate(name))
		if err == nil && j.Sealed && !c.closed {
			err = damaged(objects.Locate(name), "it is cut short")
		}
		if err != nil {
			return err
		}
		for _, entry := range c.entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// beforeRoom cuts a file where its zeros begin. A writer that is not fenced may have put
// entries behind those while the file was being read.
func beforeRoom(file []byte) []byte {
	for offset := len(header); offset < len(file); {
		data, whole := entryAt(file, offset)
		if !whole && bytes.HasPrefix(file[offset:], make([]byte, entryHeaderBytes)) {
			return file[:offset]
		} else if !whole {
			break
		}
		offset += entryHeaderBytes + len(data)
	}
	return file
}
