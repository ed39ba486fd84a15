package main

import (
	"context"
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

const maxBodyBytes = 4 << 10

func routes(payments *host.Service[payment, decision], engine *reprise.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/reprise/", http.StripPrefix("/reprise", admin.Handler(engine)))
	mux.Handle("GET /metrics", metrics.Handler(engine))
	mux.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		p, err := readPayment(w, r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
		defer cancel()
		d, err := payments.Call(ctx, p)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		writeJSON(w, d)
	})
	return http.NewCrossOriginProtection().Handler(mux)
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
