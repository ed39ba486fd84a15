// Package compare measures Reprise beside other stream processors.
// docs/internals/benchmarks.md gives the method.
package compare

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// An Experiment is one name after --experiments.
type Experiment struct {
	Name string
	// Part, if set, is another experiment whose name selects this one too.
	Part string
	Run  func(ctx context.Context, env *Env) error
	// OnRequest leaves the experiment out unless it is named.
	OnRequest bool
}

// An Env is what every experiment is given.
type Env struct {
	// Queries are those that were asked for. Empty means all.
	Queries []string
	// Runs is how often each side is timed, and Duration about how long a run should take.
	Runs     int
	Duration time.Duration
	// Workers is the number of worker processes on each side, with one task of each step in each.
	Workers int
	// Settings change our engine, each as KEY=VALUE.
	Settings []string
	// Profile, if set, is the folder for CPU profiles of our side.
	Profile string
	// SharedJVMs saves starting and warming new ones for each query.
	SharedJVMs bool

	Report *Report
	// Scratch is a folder that is removed when all experiments have succeeded.
	Scratch string
	Log     io.Writer
}

// Chosen returns those of an experiment's queries that were asked for.
func (env *Env) Chosen(queries ...string) []string {
	return slices.DeleteFunc(slices.Clone(queries), func(query string) bool {
		return len(env.Queries) > 0 && !slices.Contains(env.Queries, query)
	})
}

// Logf shows a line of progress.
func (env *Env) Logf(format string, args ...any) { _, _ = fmt.Fprintf(env.Log, format+"\n", args...) }

// Dir returns a new, empty folder in the scratch folder.
func (env *Env) Dir(name string) (string, error) { return os.MkdirTemp(env.Scratch, name+"-") }
