package main

import (
	"github.com/reprise-stream/reprise/perf/internal/compare"
	"github.com/reprise-stream/reprise/perf/internal/trials"
)

// experiments are those of "perf compare", in the order in which they run.
var experiments = append([]compare.Experiment{
	{Name: "throughput", Run: compare.Throughput},
	{Name: "sql", Run: compare.SQL},
	{Name: "json", Run: compare.JSON},
	{Name: "plain", Run: compare.Plain},
	{Name: "overhead", Run: compare.Overhead},
	{Name: "memory", Run: compare.Memory},
	{Name: "scaling", Run: compare.Scaling},
	{Name: "check", Run: compare.Check, OnRequest: true},
	{Name: "solo", Run: compare.Solo, OnRequest: true},
}, trials.Experiments(configWith)...)
