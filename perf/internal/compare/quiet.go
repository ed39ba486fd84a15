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

// A JVM goes on compiling for seconds after its run, which the next run, of whichever side, would pay for.

// AwaitQuiet waits until the machine is nearly idle.
func (env *Env) AwaitQuiet(ctx context.Context) error {
	runtime.GC() // The next run should not pay for the harness's garbage either.
	if env.Duration < time.Second {
		return nil // So short a run only shows that things work.
	}
	return env.awaitLull(ctx, 250*time.Millisecond, 0.15, machineTicks)
}

// awaitIdle waits until the JVMs have stopped compiling.
func (f *flink) awaitIdle(ctx context.Context) error {
	return f.awaitLull(ctx, 200*time.Millisecond, 0.2, func() (busy, all int64, err error) {
		used, err := Total(f.all(), (*Process).CPU)
		return int64(used), time.Now().UnixNano(), err
	})
}

// awaitLull waits for one look during which at most a share of the time is busy, or for ten durations.
func (env *Env) awaitLull(ctx context.Context, look time.Duration, share float64, times func() (busy, all int64, err error)) error {
	for deadline := time.Now().Add(10 * env.Duration); time.Now().Before(deadline); {
		busyBefore, allBefore, err := times()
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		time.Sleep(look)
		busy, all, err := times()
		if err != nil || float64(busy-busyBefore) <= share*float64(all-allBefore) {
			return err
		}
	}
	return nil
}

// machineTicks returns how long all processors have been busy, and in all.
func machineTicks() (busy, all int64, err error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	var user, nice, system, idle, waiting int64
	if _, err := fmt.Sscan(strings.TrimPrefix(string(text), "cpu"), &user, &nice, &system, &idle, &waiting); err != nil {
		return 0, 0, fmt.Errorf("/proc/stat: %w", err)
	}
	return user + nice + system, user + nice + system + idle + waiting, nil
}
