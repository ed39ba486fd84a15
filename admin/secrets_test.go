package admin_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/testutil/monitortest"
	"github.com/reprise-stream/reprise/stream"
)

func TestOnlyTheTokenShowsWhatAnErrorQuotes(t *testing.T) {
	const card = "4111111111111111"
	var fatal atomic.Bool
	job := stream.NewJob("cards")
	in := host.NewInput[string](job, "in")
	in.Stream().To("bank", host.Callback(func(_ context.Context, _, number string) error {
		if fatal.Load() {
			return stream.Permanent(errors.New("no such card: " + number))
		}
		return errors.New("cannot charge " + number)
	}))
	engine, cfg := emptyEngine(t), monitortest.Config(t)
	cfg.RestartBackoff, cfg.RestartLimit = time.Millisecond, 1000
	x, err := engine.Start(t.Context(), job, cfg)
	require.NoError(t, err)
	require.NoError(t, in.Push(t.Context(), card))

	h := admin.Handler(engine, admin.Token(token))
	read := func(path string, header headers) string {
		return ask(h, http.MethodGet, path, "", header).Body.String()
	}
	check := func(public string) {
		assert.Contains(t, read(adminapi.StatusPath, authorized), card)
		assert.Contains(t, read(adminapi.StatusPath, nil), public)
		for _, path := range []string{adminapi.JobsPath, adminapi.StatusPath, adminapi.HealthPath, adminapi.ReadyPath} {
			assert.NotContains(t, read(path, nil), card)
			assert.NotContains(t, read(path, headers{"Authorization": "Bearer wrong"}), card)
			assert.NotContains(t, ask(admin.Handler(engine), http.MethodGet, path, "", authorized).Body.String(), card)
		}
	}
	monitortest.Await(t, "a problem", func() bool { return len(x.Status().Problems) > 0 })
	check(`"state":"failing"`)
	check("a source or sink of task bank/0 keeps failing")

	fatal.Store(true)
	require.Error(t, x.Wait())
	check(`step \"bank\" has failed`)
	assert.Contains(t, read(adminapi.JobsPath, authorized), card)
}
