package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/perf/internal/compare"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Past these a comparison would take days.
const (
	maxRuns        = 1000
	maxRunDuration = 2 * time.Minute
)

func compareWithPeers(ctx context.Context, args []string) error {
	lab := &compare.Lab{Log: os.Stderr}
	report, chosen, err := parseComparison(lab, args)
	if err != nil {
		return err
	}
	if lab.Report, err = compare.OpenReport(report); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	if lab.Program, err = os.Executable(); err != nil {
		return err
	}
	if lab.Scratch, err = os.MkdirTemp("", "reprise-compare-"); err != nil {
		return err
	}
	var failures error
	for _, experiment := range experiments {
		if !slices.Contains(chosen, experiment.Name) && !slices.Contains(chosen, experiment.Part) {
			continue
		}
		if err := experiment.Run(ctx, lab); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", experiment.Name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	lab.Report.Summarize(os.Stdout)
	if failures != nil {
		return fmt.Errorf("%w\nthe processes' logs are in %s", failures, lab.Scratch)
	}
	return os.RemoveAll(lab.Scratch)
}

func parseComparison(lab *compare.Lab, args []string) (report string, chosen []string, err error) {
	var names, usual []string
	for _, experiment := range experiments {
		names = append(names, experiment.Name)
		if !experiment.OnRequest {
			usual = append(usual, experiment.Name)
		}
	}
	flags := newFlags("compare")
	flags.StringVar(&report, "report", "", "add the results to the JSON in `FILE`, and draw plots beside it")
	queries := flags.String("queries", "", "run only the queries in `LIST`, as in q1,q5")
	list := flags.String("experiments", strings.Join(usual, ","), "run the experiments in `LIST`; check and solo run only if named")
	flags.IntVar(&lab.Runs, "runs", 5, "time each side `N` times")
	flags.DurationVar(&lab.Duration, "duration", time.Second, "make a run take about `TIME`")
	flags.IntVar(&lab.Workers, "workers", 2, "give each side `N` worker processes")
	flags.BoolVar(&lab.SharedJVMs, "shared-jvms", false, "keep Flink's JVMs from query to query, which takes half as long")
	flags.Var((*repeated)(&lab.Settings), "set", "change a setting of our engine, as `KEY=VALUE`; repeatable")
	flags.StringVar(&lab.Profile, "profile", "", "have solo, json and plain write CPU profiles of our workers to `DIR`")
	if err := parseFlags(flags, args); err != nil {
		return "", nil, err
	}
	switch {
	case report == "":
		return "", nil, usagef("give --report FILE")
	case lab.Runs < 1 || lab.Runs > maxRuns:
		return "", nil, usagef("--runs is %d, not between 1 and %d", lab.Runs, maxRuns)
	case lab.Duration < 100*time.Millisecond || lab.Duration > maxRunDuration:
		return "", nil, usagef("--duration is %v, not between 100ms and %v", lab.Duration, maxRunDuration)
	case lab.Workers < 2 || lab.Workers > maxWorkers:
		return "", nil, usagef("--workers is %d, not between 2, which standbys need, and %d", lab.Workers, maxWorkers)
	}
	if _, err := configWith(lab.Settings); err != nil {
		return "", nil, usagef("--set %w", err)
	}
	if given(flags, "queries") {
		if lab.Queries, err = pick("--queries", *queries, append(nexmark.Queries(), "synthetic")); err != nil {
			return "", nil, err
		}
	}
	chosen, err = pick("--experiments", *list, names)
	return report, chosen, err
}

// pick splits a list at commas and spaces, and refuses what is not known.
func pick(flag, list string, known []string) ([]string, error) {
	names := strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " "))
	if len(names) == 0 {
		return nil, usagef("%s is empty; choose from %s", flag, strings.Join(known, ", "))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, usagef("%s: there is no %q; choose from %s", flag, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

// configWith returns the defaults, changed by settings of the form KEY=VALUE.
func configWith(settings []string) (reprise.Config, error) {
	cfg := reprise.DefaultConfig()
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return cfg, fmt.Errorf("%s: write it as KEY=VALUE", setting)
		}
		if err := cfg.Set(key, value); err != nil {
			return cfg, fmt.Errorf("%s: %w", setting, err)
		}
	}
	return cfg, nil
}
