// Package determinism finds code in a job that a replay could not repeat.
//
// It works on one package at a time, in three steps:
//
//  1. It scans each function for hazards, such as a read of the clock, and for the
//     functions and variables that it mentions. That makes a graph. A mention counts as
//     a call, so a function that is passed to slices.SortFunc needs no rule of its own.
//  2. It finds the roots: the functions that are handed to Reprise for a task to run.
//  3. It reports the hazards that a root reaches, and leaves a summary of each function
//     as a fact for the packages that import this one.
//
// The standard library is described in known.go rather than scanned: nearly all of it
// reaches a clock, a pool or a goroutine in ways that no caller can observe.
package determinism

import (
	"golang.org/x/tools/go/analysis"
)

// Analyzer reports the hazards in operator code.
var Analyzer = &analysis.Analyzer{
	Name: "reprisevet",
	Doc: `find code in a Reprise job that a replay could not repeat

It checks the functions given to packages stream, table and agg, and what they call.
To accept a finding, write above its line: //reprisevet:ignore RULE REASON`,
	FactTypes: []analysis.Fact{new(summary)},
	Run:       run,
}

func run(pass *analysis.Pass) (any, error) {
	if isStandard(pass) || isTrusted(pass.Pkg.Path()) || isEngine(pass.Pkg.Path()) {
		return nil, nil
	}
	c := newChecker(pass)
	c.scanAll()
	for _, finding := range c.findings() {
		pass.Report(finding)
	}
	c.exportSummaries()
	return nil, nil
}
