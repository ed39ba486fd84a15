package s3_test

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pieceServer takes uploads in pieces, and keeps nothing of them.
type pieceServer struct {
	mu sync.Mutex
	// failures are the codes with which the next completions fail, under the status 200.
	failures []string
	// unfinished is the XML of the uploads that others have begun.
	unfinished string
	aborted    []string
	listings   int
}

func (s *pieceServer) handle(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = io.Copy(io.Discard, r.Body)
	switch query := r.URL.Query(); {
	case r.Method == http.MethodGet:
		s.listings++
		_, _ = fmt.Fprintf(w, "<ListMultipartUploadsResult>%s</ListMultipartUploadsResult>", s.unfinished)
	case r.Method == http.MethodDelete:
		s.aborted = append(s.aborted, query.Get("uploadId"))
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
		w.Header().Set("ETag", `"piece"`)
	case query.Has("uploads"):
		_, _ = io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>own</UploadId></InitiateMultipartUploadResult>")
	case len(s.failures) > 0:
		refuse(w, r, http.StatusOK, s.failures[0])
		s.failures = s.failures[1:]
	default:
		_, _ = fmt.Fprintf(w, "<CompleteMultipartUploadResult><Bucket>%s</Bucket></CompleteMultipartUploadResult>", bucket)
	}
}

func twoPieces(w io.Writer) error {
	_, err := w.Write(make([]byte, 8<<20+1))
	return err
}

func TestAServerErrorUnderStatus200IsTriedAgain(t *testing.T) {
	server := &pieceServer{failures: []string{"InternalError", "ServiceUnavailable", "SlowDown"}}
	require.NoError(t, connect(t.Context(), t, serve(t, server.handle)).Put("a", twoPieces))
	assert.Empty(t, server.failures)

	server = &pieceServer{failures: []string{"InvalidPart"}}
	assert.ErrorContains(t, connect(t.Context(), t, serve(t, server.handle)).Put("a", twoPieces), "InvalidPart")
}

func TestOnlyTheJobsAbandonedUploadsAreAborted(t *testing.T) {
	server := &pieceServer{unfinished: "<Upload><Key>job/a</Key><UploadId>of unknown age</UploadId></Upload>"}
	for id, upload := range map[string]struct {
		key string
		age time.Duration
	}{
		"abandoned": {"job/a", 25 * time.Hour}, "under way": {"job/b", time.Hour},
		"of an inner job": {"job/inner/a", 25 * time.Hour}, "of another job": {"jobs", 25 * time.Hour},
	} {
		server.unfinished += fmt.Sprintf("<Upload><Key>%s</Key><UploadId>%s</UploadId><Initiated>%s</Initiated></Upload>",
			upload.key, id, time.Now().Add(-upload.age).Format(time.RFC3339))
	}
	require.NoError(t, connect(t.Context(), t, serve(t, server.handle)).Put("a", twoPieces))
	assert.Equal(t, []string{"abandoned"}, server.aborted)
	assert.Equal(t, 1, server.listings)
}
