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
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/compare"
	"github.com/reprise-stream/reprise/perf/internal/harness"
	"github.com/reprise-stream/reprise/perf/internal/trials"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Past these a comparison would take days.
const (
	maxRuns        = 1000
	maxRunDuration = 2 * time.Minute
)

// experiments are those of "perf compare", in the order in which they run.
var experiments = append([]compare.Experiment{
	{Name: "throughput", Run: compare.Throughput},
	{Name: "sql", Run: compare.SQL},
	{Name: "sql-of-go", Run: compare.SQLOfGo},
	{Name: "json", Run: compare.JSON},
	{Name: "plain", Run: compare.Plain},
	{Name: "overhead", Run: compare.Overhead},
	{Name: "memory", Run: compare.Memory},
	{Name: "scaling", Run: compare.Scaling},
	{Name: "check", Run: compare.Check, OnRequest: true},
	{Name: "solo", Run: compare.Solo, OnRequest: true},
	{Name: "solo-sql", Run: compare.SoloSQL, OnRequest: true},
}, trials.Experiments()...)

func compareWithPeers(ctx context.Context, args []string) error {
	env := &compare.Env{Log: os.Stderr}
	report, chosen, err := parseComparison(env, args)
	if err != nil {
		return err
	}
	if env.Report, err = compare.OpenReport(report); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	if env.Scratch, err = os.MkdirTemp("", "reprise-compare-"); err != nil {
		return err
	}
	var failures error
	for _, experiment := range experiments {
		if !slices.Contains(chosen, experiment.Name) && !slices.Contains(chosen, experiment.Part) {
			continue
		}
		if err := experiment.Run(ctx, env); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", experiment.Name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	env.Report.Summarize(os.Stdout)
	if failures != nil {
		return fmt.Errorf("%w\nthe processes' logs are in %s", failures, env.Scratch)
	}
	return os.RemoveAll(env.Scratch)
}

func parseComparison(env *compare.Env, args []string) (report string, chosen []string, err error) {
	var names, usual []string
	for _, experiment := range experiments {
		names = append(names, experiment.Name)
		if !experiment.OnRequest {
			usual = append(usual, experiment.Name)
		}
	}
	flags := cli.NewFlags("compare")
	flags.StringVar(&report, "report", "", "add the results to the JSON in `FILE`, and draw plots beside it")
	queries := flags.String("queries", "", "run only the queries in `LIST`, as in q1,q5")
	list := flags.String("experiments", strings.Join(usual, ","), "run the experiments in `LIST`; check and solo run only if named")
	flags.IntVar(&env.Runs, "runs", 5, "time each side `N` times")
	flags.DurationVar(&env.Duration, "duration", time.Second, "make a run take about `TIME`")
	flags.IntVar(&env.Workers, "workers", 2, "give each side `N` worker processes")
	flags.BoolVar(&env.SharedJVMs, "shared-jvms", false, "keep Flink's JVMs from query to query, which takes half as long")
	flags.StringArrayVar(&env.Settings, "set", nil, "change a setting of our engine, as `KEY=VALUE`; repeatable")
	flags.StringVar(&env.Profile, "profile", "", "after each query's rate, write CPU profiles of our workers to `DIR`, and report their time by cause")
	if err := cli.Parse(flags, args); err != nil {
		return "", nil, err
	}
	switch {
	case report == "":
		return "", nil, cli.Usagef("give --report FILE")
	case env.Runs < 1 || env.Runs > maxRuns:
		return "", nil, cli.Usagef("--runs is %d, not between 1 and %d", env.Runs, maxRuns)
	case env.Duration < 100*time.Millisecond || env.Duration > maxRunDuration:
		return "", nil, cli.Usagef("--duration is %v, not between 100ms and %v", env.Duration, maxRunDuration)
	case env.Workers < 2 || env.Workers > harness.MaxWorkers:
		return "", nil, cli.Usagef("--workers is %d, not between 2, which standbys need, and %d", env.Workers, harness.MaxWorkers)
	}
	if env.Config, err = cli.Configure(reprise.DefaultConfig(), env.Settings); err != nil {
		return "", nil, err
	}
	if flags.Changed("queries") {
		if env.Queries, err = pick("--queries", *queries, append(nexmark.Queries(), "synthetic")); err != nil {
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
		return nil, cli.Usagef("%s is empty; choose from %s", flag, strings.Join(known, ", "))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, cli.Usagef("%s: there is no %q; choose from %s", flag, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}
