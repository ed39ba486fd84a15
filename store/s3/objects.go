package s3

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
)

// objects implements checkpoint.Objects.
type objects struct {
	ctx               context.Context
	core              *minio.Core
	bucket, prefix    string
	timeout, patience time.Duration
	// conditional says that the server was seen to honour If-None-Match.
	conditional atomic.Bool
	// swept is the hour since 1970 of the last sweep.
	swept atomic.Int64
}

// writerField tells a retry of Create whether the object is from its own first try.
const writerField = "Reprise-Writer"

func (o *objects) Locate(name string) string { return "s3://" + o.bucket + "/" + o.prefix + name }

func (o *objects) Create(name string, data []byte) error {
	writer := rand.Text()
	options := minio.PutObjectOptions{UserMetadata: map[string]string{writerField: writer}}
	options.SetMatchETagExcept("*")
	err := o.putWhole(name, data, options)
	if hasCode(err, minio.PreconditionFailed) {
		return o.checkWriter(name, writer)
	}
	if err != nil || o.conditional.Load() {
		return err
	}
	// A server that ignores the condition would let two coordinators both win.
	if err = o.putWhole(name, data, options); err == nil {
		return fmt.Errorf("create %s: the server ignores If-None-Match, which checkpoints need", o.Locate(name))
	}
	if !hasCode(err, minio.PreconditionFailed) {
		return err
	}
	o.conditional.Store(true)
	return nil
}

func (o *objects) checkWriter(name, writer string) error {
	var info minio.ObjectInfo
	err := o.request("create", name, func(ctx context.Context) (err error) {
		info, err = o.core.StatObject(ctx, o.bucket, o.prefix+name, minio.StatObjectOptions{})
		return err
	})
	if hasCode(err, minio.NoSuchKey) || err == nil && info.Metadata.Get("X-Amz-Meta-"+writerField) != writer {
		return &fs.PathError{Op: "create", Path: o.Locate(name), Err: fs.ErrExist}
	}
	return err
}

// List goes on after the last name that it got, if a page fails.
func (o *objects) List(prefix string) (names []string, err error) {
	options := minio.ListObjectsOptions{Prefix: o.prefix + prefix}
	err = o.request("list", prefix, func(ctx context.Context) error {
		for object := range o.core.ListObjectsIter(ctx, o.bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			// Folders come after each page's files, and belong to other jobs.
			if name := strings.TrimPrefix(object.Key, o.prefix); name != "" && !strings.Contains(name, "/") {
				names, options.StartAfter = append(names, name), object.Key
			}
		}
		return ctx.Err() // the listing ends in silence when its context does
	})
	slices.Sort(names)
	return names, err
}

func (o *objects) Delete(name string) error {
	err := o.request("delete", name, func(ctx context.Context) error {
		return o.core.RemoveObject(ctx, o.bucket, o.prefix+name, minio.RemoveObjectOptions{})
	})
	if hasCode(err, minio.NoSuchKey) {
		return nil
	}
	return err
}
