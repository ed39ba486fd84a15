//go:build integration

package main

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/store/s3"
)

func TestInspectReadsABucket(t *testing.T) {
	endpoint, id, secret := os.Getenv("REPRISE_S3_ENDPOINT"), os.Getenv("REPRISE_S3_ACCESS_KEY"), os.Getenv("REPRISE_S3_SECRET_KEY")
	require.NotEmpty(t, endpoint, "run this test with make test-integration")
	options := s3.Options{
		Endpoint: endpoint, Region: "us-east-1", Bucket: "inspect-" + strings.ToLower(rand.Text()), Prefix: "jobs/ü + 100%",
		Credentials: credentials.NewStaticV4(id, secret, ""),
	}
	client, err := minio.New(strings.TrimPrefix(endpoint, "http://"), &minio.Options{Creds: options.Credentials, Region: options.Region})
	require.NoError(t, err)
	require.NoError(t, client.MakeBucket(t.Context(), options.Bucket, minio.MakeBucketOptions{}))
	cfg := configIn("")
	cfg.Checkpoints, err = s3.New(options)
	require.NoError(t, err)
	x, _ := startTally(t, cfg, t.TempDir())
	require.NoError(t, x.Close())

	s := shell{t, []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret}}
	requireTally(s, "s3://"+options.Bucket+"/"+options.Prefix+"/")
	s.fails(exitFailed, "no checkpoint or savepoint", "inspect", "s3://"+options.Bucket+"/jobs")
	s.env = append(s.env, "AWS_SECRET_ACCESS_KEY=wrong")
	s.fails(exitFailed, "signature", "inspect", "s3://"+options.Bucket+"/"+options.Prefix, "--s3-region", options.Region)
}
