package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A cue is something that the harness does to a running job: it kills or drains
// some workers, or else stops the job with a savepoint.
type cue struct {
	// at counts from the first event.
	at      time.Duration
	victims []int
	signal  syscall.Signal
	// flag is how the cue was asked for.
	flag string
}

// theCoordinator stands for the worker that is the coordinator when a cue is due.
const theCoordinator = -1

func (c cue) hitsCoordinator() bool { return slices.Contains(c.victims, theCoordinator) }

// script returns the cues in order of time.
func (f *runFlags) script() (cues []cue, err error) {
	for _, kind := range []struct {
		flag   string
		texts  []string
		signal syscall.Signal
	}{{"--drain ", f.drains, syscall.SIGTERM}, {"--kill ", f.kills, syscall.SIGKILL}} {
		for _, text := range kind.texts {
			c, err := parseVictims(text, f.workers)
			c.flag, c.signal = kind.flag+text, kind.signal
			if err != nil {
				return nil, usagef("%s: %w", c.flag, err)
			}
			cues = append(cues, c)
		}
	}
	if f.stops {
		cues = append(cues, cue{at: f.stopAt, flag: "--stop-at " + f.stopAt.String()})
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	return cues, nil
}

func parseVictims(text string, workers int) (cue, error) {
	if workers == 0 {
		return cue{}, errors.New("there are no worker processes without --workers")
	}
	names, when, _ := strings.Cut(text, "@")
	at, err := time.ParseDuration(strings.TrimSpace(when))
	if err != nil || at < 0 {
		return cue{}, errors.New("give a time with its unit, as in worker1@2s")
	}
	c := cue{at: at}
	for name := range strings.SplitSeq(names, "+") {
		number, named := strings.CutPrefix(strings.TrimSpace(name), "worker")
		worker, err := strconv.Atoi(number)
		if strings.TrimSpace(name) == "coordinator" {
			worker = theCoordinator
		} else if !named || err != nil || worker < 0 || worker >= workers {
			return cue{}, fmt.Errorf("%q is not one of worker0 to %s, or coordinator", name, workerName(workers-1))
		}
		c.victims = append(c.victims, worker)
	}
	return c, nil
}

func workerName(worker int) string { return "worker" + strconv.Itoa(worker) }
