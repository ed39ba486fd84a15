package trials

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// awaitQuiet waits until the machine is nearly idle, or for ten beats. A JVM goes on compiling
// for seconds after its run, which the next run, of whichever side, would pay for.
func (b *bench) awaitQuiet(ctx context.Context) error {
	const look, mostBusy = 250 * time.Millisecond, 0.15
	runtime.GC() // nor should it pay for the harness's garbage
	if b.Duration < time.Second {
		return nil // So short a run only shows that things work.
	}
	for deadline := time.Now().Add(b.beats(10)); time.Now().Before(deadline); {
		idleBefore, allBefore, err := machineTicks()
		if err == nil {
			err = sleepUntil(ctx, time.Now().Add(look))
		}
		if err != nil {
			return err
		}
		idle, all, err := machineTicks()
		if err != nil || float64(idle-idleBefore) >= (1-mostBusy)*float64(all-allBefore) {
			return err
		}
	}
	return nil
}

// machineTicks returns how long all processors have been idle, and in all.
func machineTicks() (idle, all int64, err error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	var user, nice, system, waiting int64
	if _, err := fmt.Sscan(strings.TrimPrefix(string(text), "cpu"), &user, &nice, &system, &idle, &waiting); err != nil {
		return 0, 0, fmt.Errorf("/proc/stat: %w", err)
	}
	return idle + waiting, user + nice + system + idle + waiting, nil
}
