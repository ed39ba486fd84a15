// Package compare measures Reprise beside other stream processors.
// docs/internals/benchmarks.md gives the method.
package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/perf/nexmark"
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
	// Settings change our engine, each as KEY=VALUE, and Config is what they make of the defaults.
	Settings []string
	Config   reprise.Config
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

// chosenOr returns the queries that were asked for, or else the usual ones.
func (env *Env) chosenOr(usual ...string) []string {
	if len(env.Queries) == 0 {
		return usual
	}
	return env.Chosen(nexmark.Queries()...)
}

// measureEach puts one measurement for each query into the report. It then calls each of
// update, so that an interrupted run leaves the headline figures right.
func measureEach[T any](ctx context.Context, env *Env, experiment string, queries []string,
	measure func(ctx context.Context, query string) (T, error), update ...func(*Report) error,
) error {
	for _, query := range queries {
		measured, err := measure(ctx, query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		err = Put(env.Report, experiment, query, measured)
		for _, each := range update {
			err = errors.Join(err, each(env.Report))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
