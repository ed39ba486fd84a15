package file

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/stream"
)

// A knownSplit is a stripe of a file, and how far it has been read.
type knownSplit struct {
	// path is the name without the stripe. A followed file's real path is in its position.
	name, path   string
	slot, stripe int
	at           position
	ended        bool
}

func splitName(path string, stripe, stripes int) string {
	return fmt.Sprintf("%s#%d/%d", path, stripe, stripes)
}

func parseSplit(p stream.Progress, stripes int) (knownSplit, error) {
	cut := max(strings.LastIndexByte(p.Name, '#'), 0)
	k := knownSplit{name: p.Name, path: p.Name[:cut], slot: p.Slot, ended: p.Ended}
	number, count, _ := strings.Cut(p.Name[min(cut+1, len(p.Name)):], "/")
	var err error
	if k.stripe, err = strconv.Atoi(number); err != nil || k.stripe < 0 || k.stripe >= stripes || count != strconv.Itoa(stripes) {
		return k, stream.Permanent(fmt.Errorf("the checkpoint was reading %s in %s stripes, not %d", k.path, count, stripes))
	}
	k.at, err = parsePosition(p.Position)
	if err == nil && k.at.used > 0 && k.at.index%int64(stripes) != int64(k.stripe) {
		err = errors.New("the position belongs to another stripe")
	}
	if err != nil {
		return k, stream.Permanent(fmt.Errorf("%s: %w", p.Name, err))
	}
	k.at.done = k.at.done || k.ended && k.at.followed() // A replay ends a split without asking it.
	return k, nil
}

// knownSplits allows for an instance that a test has made.
func knownSplits(instance stream.Instance) []stream.Progress {
	if instance.Known == nil {
		return nil
	}
	return instance.Known()
}
