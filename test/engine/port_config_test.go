package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
)

// Validate opens no socket and resolves no name.
func TestAddressesBeyondLoopbackNeedTLSOrConsent(t *testing.T) {
	const withTLS, exposed = " tls.cert=c tls.key=k tls.ca=a", ": an address beyond loopback needs mutual TLS"
	for settings, want := range map[string]string{
		"cluster.listen=:7400":                                  "",
		"cluster.listen=LocalHost:1 cluster.coordinator=:2":     "",
		"cluster.listen=:1 cluster.coordinator=[::1]:2":         "",
		"cluster.listen=192.0.2.1:1 cluster.insecure=true":      "",
		"cluster.listen=0.0.0.0:1" + withTLS:                    "",
		"cluster.listen=0.0.0.0:1":                              "cluster.listen: 0.0.0.0:1" + exposed,
		"cluster.listen=[::]:1":                                 "cluster.listen: [::]:1" + exposed,
		"cluster.listen=a.test:1":                               "cluster.listen: a.test:1" + exposed,
		"cluster.listen=:1 cluster.advertise=a.test:1":          "cluster.advertise: a.test:1" + exposed,
		"cluster.listen=:1 cluster.coordinator=192.0.2.1:1":     "cluster.coordinator: 192.0.2.1:1" + exposed,
		"cluster.listen=:1 cluster.peers=localhost:1,a.test:1":  "cluster.peers: a.test:1" + exposed,
		"cluster.listen=:1 cluster.coordinator=a:1" + withTLS:   "must name its own host",
		"cluster.listen=:1 cluster.advertise=[::]:1" + withTLS:  "cluster.advertise: the others dial this address",
		"cluster.advertise=localhost:1":                         "cluster.advertise: it needs cluster.listen",
		"cluster.listen=:1 tls.cert=c tls.key=k":                "tls.ca: it is not set",
		"cluster.listen=:1 cluster.insecure=true" + withTLS:     "cluster.insecure: it conflicts with TLS",
		"cluster.listen=:1" + withTLS + " tls.key=-----BEGIN_x": "tls.key: it must be the path of a file",

		"cluster.listen=:1 cluster.advertise=b:1 cluster.coordinator=a:1" + withTLS: "",
	} {
		cfg := smallConfig(t)
		for setting := range strings.FieldsSeq(settings) {
			key, value, _ := strings.Cut(setting, "=")
			require.NoError(t, cfg.Set(key, value))
		}
		if want == "" {
			assert.NoError(t, cfg.Validate(), settings)
		} else {
			assert.ErrorContains(t, cfg.Validate(), want, settings)
		}
	}
}

func TestAPortWithoutAHostIsLoopback(t *testing.T) {
	cfg := smallConfig(t)
	cfg.Listen = ":0"
	engine, err := reprise.Open(cfg)
	require.NoError(t, err)
	assert.Regexp(t, `^127\.0\.0\.1:[1-9]`, engine.Addr())
	assert.NoError(t, engine.Close())
}
