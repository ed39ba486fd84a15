package main

import (
	"context"

	"github.com/reprise-stream/reprise/perf/internal/trials"
)

// trialWorker is a process that the experiments of package trials have started.
func trialWorker(ctx context.Context, args []string) error {
	return trials.Work(ctx, args, configWith)
}
