package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/reprise-stream/reprise/internal/adminapi"
)

// maxBodyBytes is room for a job's name and the longest path, many times over.
const maxBodyBytes = 64 << 10

// answer makes an endpoint that sends what fn returns.
func answer[Answer any](fn func(*http.Request) (Answer, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		result, err := fn(r)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, result)
	}
}

// perform makes an endpoint that passes its body to fn, and answers when that is done.
func perform[Request, Answer any](fn func(context.Context, Request) (Answer, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		request, err := readJSON[Request](w, r)
		if err != nil {
			return err
		}
		// The work can outlast the WriteTimeout of the host's server, if that has one.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		result, err := fn(r.Context(), request)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, result)
	}
}

// readJSON takes an empty body for an empty object.
func readJSON[Request any](w http.ResponseWriter, r *http.Request) (request Request, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", maxBodyBytes)
	} else if err != nil {
		return request, refuse(http.StatusBadRequest, "reading the body: %v", err)
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 {
		return request, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, refuse(http.StatusBadRequest, "the body: %s", explain(err))
	}
	if end := decoder.InputOffset(); end < int64(len(body)) {
		return request, refuse(http.StatusBadRequest, "the body: text follows the object, after byte %d", end)
	}
	return request, nil
}

// explain words a decoder's error for someone who does not see our Go types.
func explain(err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("not JSON at byte %d: %v", syntax.Offset, syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return "want a JSON object, got " + wrong.Value
		}
		return fmt.Sprintf("field %q: want %s, got %s", wrong.Field, wrong.Type.Kind(), wrong.Value)
	}
	return err.Error()
}

func writeJSON[Answer any](w http.ResponseWriter, code int, result Answer) error {
	body, err := json.Marshal(result)
	if err != nil {
		return refuse(http.StatusInternalServerError, "encoding the answer: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(body, '\n')) // If the client has gone, there is nobody to tell.
	return nil
}

func refuse(code int, format string, args ...any) error {
	return &adminapi.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// writeError sends a refusal. Any other error is the engine's, which could not do
// what was asked as things stand.
func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*adminapi.Error](err)
	if !ok {
		refusal = &adminapi.Error{Code: http.StatusConflict, Message: err.Error()}
	}
	_ = writeJSON(w, refusal.Code, refusal) // A string always encodes.
}
