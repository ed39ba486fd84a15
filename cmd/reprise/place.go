package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/spf13/cobra"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/cmd/reprise/internal/inspect"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/store/s3"
)

// A place is where a job has stored something, as the flags of inspect describe it.
type place struct {
	*app
	endpoint, region, memory string
}

func (a *app) placeOf(command *cobra.Command) *place {
	p := &place{app: a}
	flags := command.PersistentFlags()
	flags.StringVar(&p.endpoint, "s3-endpoint", "", "the S3 server's `URL` (default $AWS_ENDPOINT_URL_S3, $AWS_ENDPOINT_URL, or Amazon's)")
	flags.StringVar(&p.region, "s3-region", "", "the bucket's `region` (default $AWS_REGION, or the server is asked)")
	flags.StringVar(&p.memory, "memory", "4GiB", "the most `memory` for one task's state, which is loaded whole")
	return p
}

// read lends the files at a path or an s3:// address, and shows how many of the units
// have been read until stopped.
func (p *place) read(ctx context.Context, where, unit string, do func(source *inspect.Source, stopProgress func()) error) error {
	limits := reprise.DefaultConfig()
	if err := limits.Set("state.memory", p.memory); err != nil {
		return fmt.Errorf("--memory: %w", errors.Unwrap(err))
	}
	store, err := p.store(where)
	if err != nil {
		return exit(exitFailed, err)
	}
	objects, disconnect, err := checkpoint.Connect(ctx, store, where)
	if err != nil {
		return exit(exitFailed, err)
	}
	defer disconnect()
	progress := p.showProgress(ctx, "Reading")
	defer progress.stop()
	source := inspect.New(objects, limits.StateMemory)
	source.Progress = func(done, all int) { progress.say(fmt.Sprintf("%d of %s", done, counted(all, unit))) }
	err = do(source, progress.stop)
	if errors.Is(err, inspect.ErrTooLarge) {
		err = fmt.Errorf("%w; raise --memory", err)
	}
	return exit(exitFailed, err)
}

// store returns nil for a folder.
func (p *place) store(where string) (*reprise.CheckpointStore, error) {
	path, inS3 := strings.CutPrefix(where, "s3://")
	if !inS3 {
		info, err := os.Stat(where)
		if err == nil && !info.IsDir() {
			err = fmt.Errorf("%s is a file; give the folder that it is in", where)
		}
		return nil, err
	}
	id, secret := p.getenv("AWS_ACCESS_KEY_ID"), p.getenv("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return nil, errors.New("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment")
	}
	bucket, prefix, _ := strings.Cut(path, "/")
	return s3.New(s3.Options{
		Endpoint: cmp.Or(p.endpoint, p.getenv("AWS_ENDPOINT_URL_S3"), p.getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"),
		Region:   cmp.Or(p.region, p.getenv("AWS_REGION")),
		Bucket:   bucket, Prefix: prefix,
		Credentials: credentials.NewStaticV4(id, secret, p.getenv("AWS_SESSION_TOKEN")),
		// Someone is waiting, and can try again.
		Patience: 5 * time.Second,
	})
}
