package file

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/stream"
)

// Committed files are named so that they sort in the order of their commits:
//
//	part-EPOCH-SUBTASK                      with checkpoint EPOCH
//	part-EPOCH-iINCARNATION-LANE-POSITION   immediately, by a task that started from it
//
// Numbers have room for any value, and "i" sorts after the digits. Further files of
// one commit add _INDEX, which sorts after the dot of the extension.

const (
	pendingSuffix = ".pending"
	// markerName is the file that holds a folder's random id.
	markerName = ".reprise"
	// ownerName is the file that names its job.
	ownerName = ".reprise-job"
	// lanesName is the folder that holds a folder for each lane.
	lanesName = ".reprise-lanes"
	// runDigits is how much of a lane's id tells its run.
	runDigits = 8
)

// A stamp places output among checkpoints and restarts. Incarnation is 0 for output
// that the checkpoint covers, and else that of the task that wrote it afterwards.
type stamp struct{ epoch, incarnation uint64 }

func (s stamp) before(other stamp) bool {
	return cmp.Or(cmp.Compare(s.epoch, other.epoch), cmp.Compare(s.incarnation, other.incarnation)) < 0
}

func checkpointStem(epoch uint64, subtask int) string {
	return fmt.Sprintf("part-%020d-%05d", epoch, subtask)
}

func immediateStem(s stamp, laneID string, position uint64) string {
	return fmt.Sprintf("part-%020d-i%020d-%s-%020d", s.epoch, s.incarnation, laneID, position)
}

func partName(stem string, index int, extension string) string {
	if index == 0 {
		return stem + extension
	}
	return fmt.Sprintf("%s_%06d%s", stem, index, extension)
}

var partPattern = regexp.MustCompile(`^part-(\d{20})-(?:\d{5,}|i(\d{20})-([0-9a-f]{8})[0-9a-f]{16}-\d{20})(?:_\d{6,})?\.`)

// parsePartName also returns the run of a file that was committed immediately.
func parsePartName(name string) (s stamp, run string, ok bool) {
	match := partPattern.FindStringSubmatch(name)
	if match == nil {
		return stamp{}, "", false
	}
	epoch, err := strconv.ParseUint(match[1], 10, 64)
	incarnation, _ := strconv.ParseUint(match[2], 10, 64) // It is 0 if absent.
	return stamp{epoch, incarnation}, match[3], err == nil
}

// laneID is a hash of the lane's run, then one of its whole name. The engine names a
// lane JOB/STEP/RUN-HISTORY/SUBTASK, and keeps RUN for as long as the job's state.
func laneID(lane string) string {
	run := lane[:max(strings.LastIndexByte(lane, '/'), 0)]
	if dash := strings.LastIndexByte(run, '-'); dash > strings.LastIndexByte(run, '/') {
		run = run[:dash]
	}
	return fmt.Sprintf("%08x%016x", uint32(xxh3.HashString(run)), xxh3.HashString(lane))
}

// privateName includes a random token, so that no two writers share a file.
func privateName(instance stream.Instance, suffix string) string {
	return fmt.Sprintf(".%d-%d-%s%s", instance.Subtask, instance.Incarnation, rand.Text(), suffix)
}

func parsePrivateName(name string) (subtask int, incarnation uint64, ok bool) {
	_, err := fmt.Sscanf(name, ".%d-%d-", &subtask, &incarnation)
	return subtask, incarnation, err == nil && name == filepath.Base(name)
}

func isPending(name string) bool {
	_, _, ok := parsePrivateName(name)
	return ok && strings.HasSuffix(name, pendingSuffix)
}

// maxNameBytes is the longest name that common file systems allow.
const maxNameBytes = 255

// A level is one folder of the path to a record's partition.
type level[T any] struct {
	name  string
	value func(T) string
}

// appendPartition appends a record's folder, relative to the sink's: NAME=VALUE/...
func appendPartition[T any](dst []byte, levels []level[T], record *T) ([]byte, error) {
	for i, l := range levels {
		if i > 0 {
			dst = append(dst, '/')
		}
		start := len(dst)
		dst = appendEscaped(append(appendEscaped(dst, l.name), '='), l.value(*record))
		if size := len(dst) - start; size > maxNameBytes {
			return nil, fmt.Errorf("its partition %q needs a folder name of %d bytes; the limit is %d", l.name, size, maxNameBytes)
		}
	}
	return dst, nil
}

// appendEscaped keeps letters, digits, - and _, and writes any other byte as %XX. So
// text cannot name another folder, and different texts give different names.
func appendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' {
			dst, text = append(dst, text[:size]...), text[size:]
		} else {
			dst, text = append(dst, '%', hex[text[0]>>4], hex[text[0]&15]), text[1:]
		}
	}
	return dst
}
