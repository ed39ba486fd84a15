package s3_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/store/s3"
)

const bucket = "reprise-test"

func optionsFor(endpoint string) s3.Options {
	return s3.Options{Endpoint: endpoint, Region: "us-east-1", Bucket: bucket, Prefix: "job", Credentials: credentials.NewStaticV4("key", "secret", "")}
}

func connect(ctx context.Context, t *testing.T, options s3.Options) checkpoint.Objects {
	store, err := s3.New(options)
	require.NoError(t, err)
	objects, disconnect, err := checkpoint.Connect(ctx, store, "")
	require.NoError(t, err)
	t.Cleanup(disconnect)
	return objects
}

func serve(t *testing.T, handler http.HandlerFunc) s3.Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return optionsFor(server.URL)
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, code)
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, test := range []struct {
		change func(*s3.Options)
		want   string
	}{
		{func(o *s3.Options) { o.Endpoint = "" }, "Endpoint"},
		{func(o *s3.Options) { o.Endpoint = "127.0.0.1:1" }, "Endpoint"},
		{func(o *s3.Options) { o.Endpoint += "/bucket" }, "Endpoint"},
		{func(o *s3.Options) { o.Endpoint = "http://me:hunter2@127.0.0.1:1" }, "Endpoint"},
		{func(o *s3.Options) { o.Bucket = "a" }, "Bucket"},
		{func(o *s3.Options) { o.Prefix = "a/../b" }, "Prefix"},
		{func(o *s3.Options) { o.Prefix = strings.Repeat("a", 1000) }, "Prefix"},
		{func(o *s3.Options) { o.Credentials = nil }, "Credentials"},
		{func(o *s3.Options) { o.Patience = -1 }, "Patience"},
	} {
		options := optionsFor("http://127.0.0.1:1")
		test.change(&options)
		_, err := s3.New(options)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestARefusalIsNotTriedAgain(t *testing.T) {
	var requests atomic.Int64
	objects := connect(t.Context(), t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		refuse(w, r, http.StatusForbidden, "AccessDenied")
	}))
	assert.ErrorContains(t, objects.Delete("a"), "delete s3://reprise-test/job/a: AccessDenied")
	assert.Equal(t, int64(1), requests.Load())
}

func TestPatienceRunsOut(t *testing.T) {
	options := serve(t, func(w http.ResponseWriter, r *http.Request) { refuse(w, r, http.StatusServiceUnavailable, "SlowDown") })
	options.Patience = 50 * time.Millisecond
	_, err := connect(t.Context(), t, options).List("")
	assert.ErrorContains(t, err, "still failing after 50ms: SlowDown")
}

func TestAServerThatHangsIsAskedAgainUntilTheEngineCloses(t *testing.T) {
	ctx, closeEngine := context.WithCancel(t.Context())
	var requests atomic.Int64
	options := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 3 {
			closeEngine()
		}
		<-r.Context().Done()
	})
	options.Timeout = 20 * time.Millisecond
	_, err := connect(ctx, t, options).Get("a")
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	objects := connect(t.Context(), t, serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	assert.ErrorContains(t, objects.Create("a", []byte("data")), "ignores If-None-Match")
}

func TestAnUnknownCertificateIsRefusedAtOnce(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	options := optionsFor(server.URL)
	err := connect(t.Context(), t, options).Delete("a")
	require.ErrorContains(t, err, "certificate")
	assert.NotContains(t, err.Error(), "still failing")

	options.Transport = server.Client().Transport
	assert.NoError(t, connect(t.Context(), t, options).Delete("a"))
}
