package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// The test driver runs the job with a manual clock, and crashes it on request.
func TestDecisions(t *testing.T) {
	score := func(_ context.Context, p payment) (float64, error) {
		if p.Card == "unknown" {
			return 0, errors.New("no model for this card")
		}
		return map[string]float64{"stolen": 0.9}[p.Card], nil
	}
	d := reprisetest.New(t)
	in, out := reprisetest.NewInput[payment](d), reprisetest.NewOutput[decision](d)
	job := stream.NewJob("fraud")
	decisions, _ := judge(assess(stream.From(job, "in", in), score))
	decisions.To("out", out)
	d.Start(job)
	pay := func(card string, cents int64) decision {
		in.Send(payment{card, cents})
		d.Advance(time.Second) // for the retries
		replies := out.Take()
		require.Len(t, replies, 1)
		return replies[0]
	}

	assert.Equal(t, decision{Approved: true}, pay("ada", 600_00))
	assert.Equal(t, decision{Reason: "too risky"}, pay("stolen", 1))
	assert.Equal(t, decision{Reason: "the scorer did not answer"}, pay("unknown", 1))
	d.Crash()
	assert.Equal(t, decision{Reason: "over the card's limit for a minute"}, pay("ada", 600_00))
	assert.Equal(t, decision{Approved: true}, pay("bob", 600_00))
	d.Advance(time.Minute)
	assert.Equal(t, decision{Approved: true}, pay("ada", 600_00))
}

func TestService(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	t.Chdir(t.TempDir())
	go func() { served <- serve(ctx, listener, "", reprise.DefaultConfig()) }()

	for _, step := range []struct {
		method, path, body string
		status             int
		answer             string
	}{
		{"POST", "/payments", `{"card": "ada", "cents": 60000}`, 200, `{"approved":true}`},
		{"POST", "/payments", `{"card": "ada", "cents": 60000}`, 200, "over the card's limit"},
		{"POST", "/payments", `{"card": "bob", "cents": 90000}`, 200, "too risky"},
		{"POST", "/payments", `{"card": "bob", "cents": -1}`, 400, `"cents" above zero`},
		{"POST", "/payments", `{"card": "` + strings.Repeat("x", maxBodyBytes), 400, "too large"},
		{"GET", "/cards/ada", "", 200, "[60000]"},
		{"GET", "/cards/bob", "", 200, "[]"},
		{"GET", "/reprise/", "", 200, "<html"},
		{"GET", "/reprise/api/v1/jobs", "", 200, `"fraud"`},
		{"GET", "/metrics", "", 200, `"fraud"`},
	} {
		request, err := http.NewRequestWithContext(ctx, step.method, "http://"+listener.Addr().String()+step.path, strings.NewReader(step.body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Equal(t, step.status, response.StatusCode, step.path)
		assert.Contains(t, string(answer), step.answer)
	}
	stop()
	require.NoError(t, <-served)
}
