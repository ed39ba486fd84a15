package adminapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// maxAnswerBytes is far above the status of a job with the most tasks that one can have.
const maxAnswerBytes = 256 << 20

// A Client calls one process's admin API. A refusal comes back as an [*Error].
type Client struct {
	// URL is where the handler is mounted, such as http://localhost:8080/reprise.
	URL   string
	Token string
	// HTTP may be nil. It should have no timeout: changes answer when they are done.
	HTTP *http.Client
}

// Jobs lists the process's jobs.
func (c Client) Jobs(ctx context.Context) (Jobs, error) {
	return call[Jobs](ctx, c, http.MethodGet, JobsPath, nil)
}

// Status returns how a job stands.
func (c Client) Status(ctx context.Context, job string) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, StatusPath+"?job="+url.QueryEscape(job), nil)
}

// Savepoint returns when the savepoint is written.
func (c Client) Savepoint(ctx context.Context, request Savepoint) (Savepoint, error) {
	return call[Savepoint](ctx, c, http.MethodPost, SavepointPath, request)
}

// Rescale returns when the new tasks run.
func (c Client) Rescale(ctx context.Context, request Rescale) (Rescale, error) {
	return call[Rescale](ctx, c, http.MethodPost, RescalePath, request)
}

// Drain returns when the process has handed its tasks over.
func (c Client) Drain(ctx context.Context) (Jobs, error) {
	return call[Jobs](ctx, c, http.MethodPost, DrainPath, nil)
}

func call[T any](ctx context.Context, c Client, method, path string, content any) (answer T, err error) {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // Requests hold only text and numbers.
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	// No page's script can set this, so the handler need not know the name in the URL.
	request.Header.Set("Sec-Fetch-Site", "none")
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode != http.StatusOK {
		refusal := &Error{Code: response.StatusCode}
		if decoder.Decode(refusal) != nil || refusal.Message == "" {
			refusal.Message = fmt.Sprintf("%s answered %s; is the admin handler mounted there?", request.URL.Redacted(), response.Status)
		}
		return answer, refusal
	}
	if err := decoder.Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w; is the admin handler mounted there?", request.URL.Redacted(), err)
	}
	return answer, nil
}
