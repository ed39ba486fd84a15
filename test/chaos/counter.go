package chaos

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
)

// A counter answers each request with the next number, from 1.
type counter struct{ calls atomic.Int64 }

func (c *counter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, strconv.FormatInt(c.calls.Add(1), 10))
}

// Calls returns how many requests it has answered.
func (c *counter) Calls() int64 { return c.calls.Load() }
