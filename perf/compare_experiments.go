package main

import "github.com/reprise-stream/reprise/perf/internal/compare"

// experiments are those of "perf compare", in the order in which they run.
var experiments = []compare.Experiment{}
