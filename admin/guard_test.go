package admin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/internal/adminapi"
)

var changes = []string{adminapi.SavepointPath, adminapi.RescalePath, adminapi.DrainPath}

func TestIsReadOnlyWithoutToken(t *testing.T) {
	for _, options := range [][]admin.Option{nil, {admin.Token("")}, {admin.Token(" \n")}} {
		h := admin.Handler(emptyEngine(t), options...)
		for _, path := range changes {
			assertRefused(t, ask(h, "POST", path, "", headers{"Authorization": "Bearer "}), 403, "read-only")
		}
		assert.JSONEq(t, `{"jobs": []}`, ask(h, "GET", adminapi.JobsPath, "", nil).Body.String())
	}
}

func TestChangesNeedTheToken(t *testing.T) {
	// As it comes from a file.
	h := admin.Handler(emptyEngine(t), admin.Token(token+"\r\n"))
	for _, path := range changes {
		for _, wrong := range []string{"", "Bearer", "Bearer open", "Bearer " + token + "!", "Basic " + token, token} {
			w := ask(h, "POST", path, "", headers{"Authorization": wrong})
			assertRefused(t, w, 401, "token is missing or wrong")
			assert.NotContains(t, w.Body.String(), "sesame")
			assert.NotEmpty(t, w.Header().Get("WWW-Authenticate"))
		}
	}
	assert.Equal(t, 200, ask(h, "POST", adminapi.DrainPath, "", headers{"Authorization": "bearer " + token}).Code)
}

func TestRefusesOtherSites(t *testing.T) {
	h := admin.Handler(emptyEngine(t), admin.Token(token))
	for _, foreign := range []headers{{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://other.example"}, {"Origin": "null"}} {
		foreign["Authorization"] = authorized["Authorization"]
		for _, path := range changes {
			assertRefused(t, ask(h, "POST", path, "", foreign), 403, "other sites")
		}
		assertRefused(t, ask(h, "GET", adminapi.StatusPath, "", foreign), 403, "other sites")
		assert.Equal(t, 200, ask(h, "GET", "/", "", foreign).Code, "a link may lead to the dashboard")
	}
	assert.Equal(t, 200, ask(h, "GET", adminapi.JobsPath, "", headers{"Origin": "http://localhost"}).Code)
}

func TestRefusesNamesThatMayBeRebound(t *testing.T) {
	h := admin.Handler(emptyEngine(t), admin.Token(token), admin.Hosts("Jobs.Example.com:8080"))
	for _, host := range []string{
		"localhost:80", "127.0.0.1", "192.0.2.7:8080", "[::1]:8080", "[::ffff:192.0.2.7]", "worker-0", "a.localhost",
		"w-0.reprise.default.svc", "w-0.reprise.default.svc.cluster.local.:8080", "jobs.example.com", "JOBS.example.com.:1",
	} {
		assert.Equal(t, 200, ask(h, "GET", "http://"+host+adminapi.JobsPath, "", nil).Code, host)
	}
	for _, host := range []string{"other.example", "other.example.:8080", "localhost.example", "127.0.0.1.example", "a.jobs.example.com", "a.notlocal"} {
		plain := "http://" + host + adminapi.JobsPath
		assertRefused(t, ask(h, "GET", plain, "", headers{"Origin": "http://" + host, "Authorization": "Bearer guess"}), 403, "admin.Hosts")
		assert.Equal(t, 200, ask(h, "GET", "https://"+host+adminapi.JobsPath, "", nil).Code, "with TLS")
		assert.Equal(t, 200, ask(h, "GET", plain, "", headers{"Sec-Fetch-Site": "same-origin"}).Code, "behind a proxy that ends TLS")
		assert.Equal(t, 200, ask(h, "GET", plain, "", authorized).Code, "with the token")
		assert.Equal(t, 200, ask(h, "GET", "http://"+host+adminapi.HealthPath, "", nil).Code, "a probe")
	}
}
