package main

import "github.com/reprise-stream/reprise/perf/internal/compare"

// experiments are those of "perf compare", in the order in which they run.
var experiments = []compare.Experiment{
	{Name: "throughput", Run: compare.Throughput},
	{Name: "overhead", Run: compare.Overhead},
	{Name: "memory", Run: compare.Memory},
	{Name: "scaling", Run: compare.Scaling},
	{Name: "solo", Run: compare.Solo, OnRequest: true},
}
