package reprise

import (
	"context"
	"errors"

	"github.com/reprise-stream/reprise/stream"
)

// Serve runs a job for as long as its host program serves. It starts the job and calls serve,
// whose context ends with ctx or with the job. The job keeps running until serve has returned, so
// that requests under way get their answers. Then it hands its tasks over, or commits its output,
// and closes, as by [Execution.Close].
//
// With a nil serve it waits for either end itself. The end of ctx is no error.
func Serve(ctx context.Context, job *stream.Job, cfg Config, serve func(context.Context, *Execution) error) (err error) {
	// While the job starts, the end of ctx still interrupts it.
	lifetime, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	started := context.AfterFunc(ctx, interrupt)
	x, err := Start(lifetime, job, cfg)
	if interrupted := !started(); err != nil {
		return unless(interrupted, err, context.Canceled)
	}

	serving, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-x.runner.Node.Done()
		stop()
	}()
	defer func() {
		err = unless(serving.Err() != nil, err, serving.Err())
		closeErr := x.Close()
		if x.Local().Failed {
			closeErr = x.Wait()
		}
		err = errors.Join(closeErr, err)
	}()
	if serve == nil {
		<-serving.Done()
		return nil
	}
	return serve(serving, x)
}

// unless drops an error that only says that a context has ended.
func unless(ended bool, err, cause error) error {
	if ended && errors.Is(err, cause) {
		return nil
	}
	return err
}
