package checkpoint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/task"
)

// The files of a plan.OutputStore are named epoch-E.OWNER.POSITION.KIND, where E is the
// last snapshot of their writer, and OWNER a hash.
const (
	heldSuffix      = ".held"
	deliveredSuffix = ".delivered"
)

func ownerPart(owner string) string { return fmt.Sprintf(".%016x.", xxh3.HashString(owner)) }

func outputName(after task.Epoch, owner string, position uint64, suffix string) string {
	return epochName(after) + ownerPart(owner) + strconv.FormatUint(position, 10) + suffix
}

// PutHeld implements plan.OutputStore.
func (r *Repository) PutHeld(after task.Epoch, owner string, end uint64, records []byte) (string, error) {
	name := outputName(after, owner, end, heldSuffix)
	return name, putSingleBlock(r.objects, name, heldMagic, records)
}

// Held implements plan.OutputStore.
func (r *Repository) Held(name string) ([]byte, error) {
	return readSingleBlock(r.objects, name, heldMagic)
}

// PutDelivered implements plan.OutputStore. The name says it all, so the file is empty.
func (r *Repository) PutDelivered(after task.Epoch, lane string, position uint64) error {
	return Put(r.objects, outputName(after, lane, position, deliveredSuffix), nil)
}

// Delivered implements plan.OutputStore.
func (r *Repository) Delivered(lane string) (furthest uint64, err error) {
	names, err := r.objects.List(epochPrefix)
	for _, name := range names {
		_, rest, _ := numberOf(epochPrefix, name)
		rest, isOwn := strings.CutPrefix(rest, ownerPart(lane))
		digits, isDelivered := strings.CutSuffix(rest, deliveredSuffix)
		if position, bad := strconv.ParseUint(digits, 10, 64); isOwn && isDelivered && bad == nil {
			furthest = max(furthest, position)
		}
	}
	return furthest, err
}

func isOutput(name string) bool {
	return strings.Contains(name, heldSuffix) || strings.Contains(name, deliveredSuffix)
}

// heldFiles lists the files that a snapshot refers to.
func (h *head) heldFiles() []string { return strings.Fields(string(h.Steps[plan.FilesKey])) }

// keepOutput adds to needed the output files that a kept checkpoint lists, and those that
// the next may list.
func (r *Repository) keepOutput(needed map[string]bool, names []string, keep []task.Epoch) error {
	newest, mayBeListed := slices.Max(append(keep, 0)), false
	for _, name := range names {
		if epoch, _, ok := numberOf(epochPrefix, name); ok && isOutput(name) {
			needed[name] = task.Epoch(epoch) >= newest
			mayBeListed = mayBeListed || !needed[name] && strings.HasSuffix(name, heldSuffix)
		}
	}
	for i := 0; i < len(keep) && mayBeListed; i++ {
		m, err := r.manifest(keep[i])
		if err != nil {
			return err
		}
		for _, h := range m.Tasks {
			last, err := readPart(r.objects, h.Task, h.own(), nil)
			if err != nil {
				return err
			}
			for _, name := range last.heldFiles() {
				needed[name] = true
			}
		}
	}
	return nil
}

// visitHeld reads the files that a snapshot refers to.
func visitHeld(objects Objects, h *head, visit func(name string, records []byte) error) error {
	for _, name := range h.heldFiles() {
		records, err := readSingleBlock(objects, name, heldMagic)
		if err == nil {
			err = visit(name, records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
