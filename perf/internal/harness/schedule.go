package harness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/cli"
)

// An action is something that the harness does to a running job: it kills or drains
// some workers, or else stops the job with a savepoint.
type action struct {
	// at counts from the first event.
	at      time.Duration
	victims []int
	signal  syscall.Signal
	// flag is how the action was asked for.
	flag string
}

// theCoordinator stands for the worker that is the coordinator when an action is due.
const theCoordinator = -1

func (c action) hitsCoordinator() bool { return slices.Contains(c.victims, theCoordinator) }

// schedule returns the actions in order of time.
func (f *runFlags) schedule() (actions []action, err error) {
	for _, kind := range []struct {
		flag   string
		texts  []string
		signal syscall.Signal
	}{{"--drain ", f.drains, syscall.SIGTERM}, {"--kill ", f.kills, syscall.SIGKILL}} {
		for _, text := range kind.texts {
			c, err := parseVictims(text, f.workers)
			c.flag, c.signal = kind.flag+text, kind.signal
			if err != nil {
				return nil, cli.Usagef("%s: %w", c.flag, err)
			}
			actions = append(actions, c)
		}
	}
	if f.stops {
		actions = append(actions, action{at: f.stopAt, flag: "--stop-at " + f.stopAt.String()})
	}
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(a.at, b.at) })
	return actions, nil
}

func parseVictims(text string, workers int) (action, error) {
	if workers == 0 {
		return action{}, errors.New("there are no worker processes without --workers")
	}
	names, when, _ := strings.Cut(text, "@")
	at, err := time.ParseDuration(strings.TrimSpace(when))
	if err != nil || at < 0 {
		return action{}, errors.New("give a time with its unit, as in worker1@2s")
	}
	c := action{at: at}
	for name := range strings.SplitSeq(names, "+") {
		number, named := strings.CutPrefix(strings.TrimSpace(name), "worker")
		worker, err := strconv.Atoi(number)
		if strings.TrimSpace(name) == "coordinator" {
			worker = theCoordinator
		} else if !named || err != nil || worker < 0 || worker >= workers {
			return action{}, fmt.Errorf("%q is not one of worker0 to %s, or coordinator", name, workerName(workers-1))
		}
		c.victims = append(c.victims, worker)
	}
	return c, nil
}

func workerName(worker int) string { return "worker" + strconv.Itoa(worker) }
