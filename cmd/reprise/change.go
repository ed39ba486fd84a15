package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/backoff"
	"github.com/reprise-stream/reprise/internal/state"
)

const oneJobUsage = "the job's `name`, if the process runs several"

func (a *app) savepoint() *cobra.Command {
	command := &cobra.Command{
		Use:   "savepoint FOLDER",
		Short: "Copy a job's state to a folder, and perhaps stop the job",
		Long: `Take a checkpoint and copy it to FOLDER, from which restore.from starts a job.

FOLDER is on the coordinator's machine, and must not hold a savepoint yet. Use --stop
before an upgrade: without it, the restored job repeats what this one writes afterwards.`,
		Example: "  reprise savepoint /backups/nightly\n  reprise savepoint /backups/before-upgrade --stop",
		Args:    takes("FOLDER"),
	}
	r := a.remoteOf(command, true)
	r.addJobFlag(command, oneJobUsage)
	stop := command.Flags().Bool("stop", false, "commit the output up to the savepoint, and end the job")
	command.RunE = func(command *cobra.Command, args []string) error {
		return change(command.Context(), r, "Writing the savepoint", describeCheckpoints,
			func(ctx context.Context, client adminapi.Client) (adminapi.Savepoint, string, error) {
				done, err := client.Savepoint(ctx, adminapi.Savepoint{Job: r.job, Dir: args[0], Stop: *stop})
				outcome := "goes on"
				if done.Stop {
					outcome = "has stopped"
				}
				return done, fmt.Sprintf("The savepoint is in %s, and job %s %s.", done.Dir, done.Job, outcome), err
			})
	}
	return command
}

func (a *app) rescale() *cobra.Command {
	command := &cobra.Command{
		Use:   "rescale PARALLELISM",
		Short: "Change how many tasks run each step",
		Long: `Change how many tasks run each step, from 1 to 1024, in all of a job's processes.

The job pauses at a checkpoint and goes on from it. The command returns when the new
tasks run.`,
		Example: "  reprise rescale 8",
		Args:    takes("PARALLELISM"),
	}
	r := a.remoteOf(command, true)
	r.addJobFlag(command, oneJobUsage)
	command.RunE = func(command *cobra.Command, args []string) error {
		parallelism, err := strconv.Atoi(args[0])
		if err != nil || parallelism < 1 || parallelism > state.Groups {
			return fmt.Errorf("PARALLELISM must be a whole number from 1 to %d, not %q", state.Groups, args[0])
		}
		return change(command.Context(), r, "Rescaling", describeTasks,
			func(ctx context.Context, client adminapi.Client) (adminapi.Rescale, string, error) {
				done, err := client.Rescale(ctx, adminapi.Rescale{Job: r.job, Parallelism: parallelism})
				return done, fmt.Sprintf("Job %s runs at parallelism %d.", done.Job, done.Parallelism), err
			})
	}
	return command
}

func (a *app) drain() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain",
		Short: "Move a process's tasks to other workers, so that it can end",
		Long: `Have the process at --url hand the tasks of all its jobs to their standbys.

That happens at a checkpoint, so nothing is replayed. When the command returns, the process
can end without a task restarting. It takes no tasks again until it is restarted. Give the
address of that very process, and not one that a load balancer shares out.`,
		Example: "  reprise drain --url worker-2:8080",
		Args:    takes(),
	}
	r := a.remoteOf(command, true)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return change(command.Context(), r, "Draining", describeOwnTasks,
			func(ctx context.Context, client adminapi.Client) (adminapi.Jobs, string, error) {
				done, err := client.Drain(ctx)
				return done, fmt.Sprintf("The process is drained of %s, and can end.", counted(len(done.Jobs), "job")), err
			})
	}
	return command
}

// change shows the job's status while a request is under way, and then prints its answer
// or the sentence for it.
func change[T any](ctx context.Context, r *remote, doing string, describe func([]adminapi.Status) string,
	request func(context.Context, adminapi.Client) (answer T, sentence string, err error),
) error {
	return r.call(ctx, func(ctx context.Context, client adminapi.Client) error {
		p := r.showProgress(ctx, doing, func(ctx context.Context, p *progress) {
			for backoff.Sleep(ctx, time.Second/2) {
				if jobs, err := statuses(ctx, client, r.job); err == nil && len(jobs) > 0 {
					p.say(describe(jobs))
				}
			}
		})
		answer, sentence, err := request(ctx, client)
		p.stop()
		switch {
		case err != nil:
		case r.json:
			r.out.json(answer)
		default:
			r.out.linef("%s", sentence)
		}
		return err
	})
}

func describeCheckpoints(jobs []adminapi.Status) string {
	return fmt.Sprintf("the job is %s, after %s", jobs[0].State, counted(jobs[0].Checkpoints, "checkpoint"))
}

func describeTasks(jobs []adminapi.Status) string {
	live, all := countTasks(jobs[0].Chains, func(t adminapi.Task) bool { return t.Live })
	return fmt.Sprintf("%d of %s live, at parallelism %d", live, counted(all, "task"), jobs[0].Parallelism)
}

func describeOwnTasks(jobs []adminapi.Status) string {
	left := 0
	for _, job := range jobs {
		own, _ := countTasks(job.Chains, func(t adminapi.Task) bool { return t.Worker == job.Local.Worker })
		left += own
	}
	return counted(left, "task") + " left"
}
