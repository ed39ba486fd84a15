package compare

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// AwaitQuiet waits until the machine is nearly idle, or for ten durations. A JVM goes on compiling
// for seconds after its run, which the next run, of whichever side, would pay for.
func (env *Env) AwaitQuiet(ctx context.Context) error {
	const look, mostBusy = 250 * time.Millisecond, 0.15
	runtime.GC() // nor should it pay for the harness's garbage
	if env.Duration < time.Second {
		return nil // So short a run only shows that things work.
	}
	for deadline := time.Now().Add(10 * env.Duration); time.Now().Before(deadline); {
		idleBefore, allBefore, err := machineTicks()
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		time.Sleep(look)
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
