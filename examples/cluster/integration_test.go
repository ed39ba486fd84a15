//go:build integration

package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

// The workers get no arguments and share no folder, as in the deployments.
func TestWorkersWithEtcdAndS3(t *testing.T) {
	etcd, s3 := os.Getenv("REPRISE_ETCD_URL"), os.Getenv("REPRISE_S3_ENDPOINT")
	key, secret := os.Getenv("REPRISE_S3_ACCESS_KEY"), os.Getenv("REPRISE_S3_SECRET_KEY")
	require.True(t, etcd != "" && s3 != "", "run scripts/test-integration ./examples/cluster")
	client, err := minio.New(strings.TrimPrefix(s3, "http://"), &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), Region: "us-east-1"})
	require.NoError(t, err)
	require.NoError(t, client.MakeBucket(t.Context(), "example", minio.MakeBucketOptions{}))

	out, probe := &output{t: t}, childtest.Address(t)
	start := func(n int, admin string) *child.Process {
		return out.start([]string{
			fmt.Sprint("REPRISE_WORKER_NAME=worker", n), "REPRISE_CLUSTER_LISTEN=" + childtest.Address(t), "REPRISE_CLUSTER_WORKERS=3",
			"ETCD_ENDPOINTS=" + etcd, "ADMIN_LISTEN=" + admin,
			"S3_ENDPOINT=" + s3, "S3_REGION=us-east-1", "S3_BUCKET=example", "AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret,
		})
	}
	first := start(1, probe)
	out.await("a worker that is alone to be healthy", func() bool {
		response, err := http.Get("http://" + probe + "/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	start(2, "")
	start(3, "")
	out.awaitProgress()

	require.NoError(t, first.Signal(syscall.SIGTERM))
	require.Zero(t, first.Wait().ExitCode())
	out.awaitProgress()
	out.checkCounts()
}
