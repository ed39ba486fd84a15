package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	"github.com/reprise-stream/reprise/stream"
)

// A scorer is the URL of a service that takes a payment and answers with its risk.
type scorer string

func (url scorer) score(ctx context.Context, p payment) (risk float64, err error) {
	body, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	// A process may die after it has asked. Its successor then asks again, with the same key.
	if key, ok := stream.IdempotencyKey(ctx); ok {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the scorer answered %s", response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxBodyBytes)).Decode(&risk)
	return risk, err
}

// mockScorer stands in for a model. It distrusts large payments, and never gives quite the same answer.
func mockScorer(w http.ResponseWriter, r *http.Request) {
	p, err := readPayment(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	writeJSON(w, min(1, float64(p.Cents)/1000_00+rand.Float64()/10))
}
