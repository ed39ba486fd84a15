package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/metrics"
)

const (
	maxBodyBytes = 4 << 10
	maxKeyBytes  = 256
	patience     = 30 * time.Second
)

func (s service) routes(engine *reprise.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/reprise/", http.StripPrefix("/reprise", admin.Handler(engine)))
	mux.Handle("GET /metrics", metrics.Handler(engine))
	mux.HandleFunc("POST /payments", s.pay)
	mux.HandleFunc("GET /cards/{card}", s.showCard)
	return http.TimeoutHandler(http.NewCrossOriginProtection().Handler(mux), patience, "the job has not answered in time")
}

// pay can be repeated, at any process, if the client has sent an Idempotency-Key.
func (s service) pay(w http.ResponseWriter, r *http.Request) {
	p, err := readPayment(w, r)
	var options []host.CallOption
	if key := r.Header.Get("Idempotency-Key"); len(key) > maxKeyBytes {
		err = fmt.Errorf("the Idempotency-Key has more than %d bytes", maxKeyBytes)
	} else if key != "" {
		options = append(options, host.IdempotencyKey(key))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	d, err := s.payments.Call(r.Context(), p, options...)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, d)
}

func (s service) showCard(w http.ResponseWriter, r *http.Request) {
	approved, err := s.approved.Get(r.Context(), r.PathValue("card"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, append([]int64{}, approved.Value...))
}

func readPayment(w http.ResponseWriter, r *http.Request) (p payment, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&p); err != nil {
		return p, fmt.Errorf("the body is not a payment: %w", err)
	}
	if p.Card == "" || p.Cents <= 0 {
		return p, errors.New(`a payment needs a "card", and "cents" above zero`)
	}
	return p, nil
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
