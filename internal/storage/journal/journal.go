// Package journal keeps determinants on the checkpoint store, so that output need
// not wait for a checkpoint.
//
// Each worker appends to a journal of its own. An entry counts only if the journal's
// lease is still there after the entry is durable. Whoever needs the journal of a lost
// worker removes the lease, reads what there is, and stores that as the sealed
// journal, unless another has been quicker. So every reader gets the same entries,
// among them all that counted, whatever a paused writer does when it wakes.
package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

const (
	prefix       = "journal-"
	leaseSuffix  = "lease"
	sealedSuffix = "sealed"
	segmentMark  = "segment-"
)

// An ID names the journal of one worker, from a view on.
type ID struct{ Since, Worker uint64 }

func (id ID) file(suffix string) string {
	return fmt.Sprintf("%s%020d-%016x.%s", prefix, id.Since, id.Worker, suffix)
}

// idOf undoes ID.file.
func idOf(name string) (id ID, ok bool) {
	_, err := fmt.Sscanf(name, prefix+"%d-%x.", &id.Since, &id.Worker)
	return id, err == nil && strings.HasPrefix(name, id.file(""))
}

func (id ID) segment(number int) string { return id.file(fmt.Sprintf("%s%012d", segmentMark, number)) }

func (id ID) isSegment(name string) bool {
	return strings.HasPrefix(name, id.file(segmentMark)) && len(name) == len(id.segment(0)) // or else a draft
}

func segments(objects checkpoint.Objects, id ID) ([]string, error) {
	names, err := objects.List(id.file(segmentMark))
	return slices.DeleteFunc(names, func(name string) bool { return !id.isSegment(name) }), err
}

func read(objects checkpoint.Objects, name string) ([]byte, error) {
	file, err := objects.Get(name)
	if err != nil {
		return nil, err
	}
	// A recovery waits for this, and a buffer that grows step by step takes most of that time.
	var data bytes.Buffer
	if onDisk, is := file.(fs.File); is {
		if info, err := onDisk.Stat(); err == nil {
			data.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	_, err = data.ReadFrom(file)
	return data.Bytes(), errors.Join(err, file.Close())
}

// Prune removes the journals that began up to a view, except those to keep.
func Prune(objects checkpoint.Objects, view uint64, keep []ID) error {
	names, err := objects.List(prefix)
	for _, name := range names {
		if id, ok := idOf(name); ok && id.Since <= view && !slices.Contains(keep, id) {
			err = errors.Join(err, objects.Delete(name))
		}
	}
	return err
}
