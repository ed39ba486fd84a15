package admin_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/testutil/monitortest"
)

const token = "open sesame"

type headers map[string]string

var authorized = headers{"Authorization": "Bearer " + token}

// ask calls a handler without a network.
func ask(h http.Handler, method, target, body string, header headers) *httptest.ResponseRecorder {
	if strings.HasPrefix(target, "/") {
		target = "http://localhost" + target
	}
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for name, value := range header {
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func assertRefused(t *testing.T, w *httptest.ResponseRecorder, code int, message string) {
	t.Helper()
	var refusal adminapi.Error
	assert.Equal(t, code, w.Code)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.NoError(t, json.Unmarshal(w.Body.Bytes(), &refusal))
	assert.Contains(t, refusal.Message, message)
}

func emptyEngine(t *testing.T) *reprise.Engine { return monitortest.Open(t, reprise.DefaultConfig()) }

func TestWorksUnderAnyPrefix(t *testing.T) {
	h := admin.Handler(emptyEngine(t))
	for _, mount := range []struct{ pattern, strip, visit string }{
		{"/", "", "/"},
		{"/reprise/", "/reprise", "/reprise/"},
		{"/reprise/", "/reprise/", "/reprise"},
		{"/api/v1/", "/api/v1", "/api/v1/"},
		{"/", "/ops/a:b c", "/ops/a:b%20c?job=x"},
	} {
		mux := http.NewServeMux()
		mux.Handle(mount.pattern, http.StripPrefix(mount.strip, h))
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		get := func(target string) (*http.Response, string) {
			response, err := server.Client().Get(target)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", target, body)
			return response, string(body)
		}

		page, body := get(server.URL + mount.visit)
		assert.Contains(t, body, `src="assets/main.js"`)
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
		_, query, _ := strings.Cut(mount.visit, "?")
		assert.Equal(t, query, page.Request.URL.RawQuery)
		for relative, contentType := range map[string]string{
			"assets/main.js": "text/javascript", "assets/style.css": "text/css", "assets/icon.svg": "image/svg+xml", "api/v1/jobs": "application/json",
		} {
			file, _ := get(page.Request.URL.ResolveReference(&url.URL{Path: relative}).String())
			assert.Contains(t, file.Header.Get("Content-Type"), contentType)
		}
	}
}

func TestRefusesUnknownRoutesAndMethods(t *testing.T) {
	h := admin.Handler(emptyEngine(t), admin.Token(token))
	for _, path := range []string{"/reprise/", "/assets", "/assets/", "/assets/../dashboard.go", "/api/v1/jobs/"} {
		assertRefused(t, ask(h, "GET", path, "", nil), 404, "no route")
	}
	drain := ask(h, "GET", adminapi.DrainPath, "", authorized)
	assertRefused(t, drain, 405, "takes POST, not GET")
	assert.Equal(t, "POST", drain.Header().Get("Allow"))
	assertRefused(t, ask(h, "HEAD", adminapi.DrainPath, "", authorized), 405, "takes POST")
	assertRefused(t, ask(h, "POST", "/", "", authorized), 405, "takes GET")
	assert.Equal(t, 200, ask(h, "HEAD", adminapi.HealthPath, "", nil).Code)
}

func TestRefusesBadBodies(t *testing.T) {
	h := admin.Handler(emptyEngine(t), admin.Token(token))
	for _, c := range []struct {
		path, body string
		code       int
		message    string
	}{
		{adminapi.SavepointPath, ``, 400, `field "dir" must name`},
		{adminapi.SavepointPath, `dir=x`, 400, "not JSON at byte 1"},
		{adminapi.SavepointPath, `{"dir": "x"`, 400, "unexpected EOF"},
		{adminapi.SavepointPath, `["x"]`, 400, "want a JSON object, got array"},
		{adminapi.SavepointPath, `{"dir": "x", "halt": true}`, 400, `unknown field "halt"`},
		{adminapi.SavepointPath, `{"dir": "x"} {"stop": true}`, 400, "text follows the object"},
		{adminapi.SavepointPath, `{"dir": "` + strings.Repeat("x", 64<<10) + `"}`, 413, "larger than 65536 bytes"},
		{adminapi.SavepointPath, "\uFEFF{\"dir\": \"x\"}\r\n", 404, "has no job"},
		{adminapi.RescalePath, `{"parallelism": "4"}`, 400, `field "parallelism": want int, got string`},
		{adminapi.RescalePath, `{"parallelism": -1}`, 400, "must be from 1 to 1024, not -1"},
		// A drain is of the whole process, which whoever names a job does not expect.
		{adminapi.DrainPath, `{"job": "one"}`, 400, `unknown field "job"`},
	} {
		assertRefused(t, ask(h, "POST", c.path, c.body, authorized), c.code, c.message)
	}
}
