package kafka_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/reprise-stream/reprise/connector/kafka"
)

// mutualTLS returns settings for both ends, with one certificate that both trust.
func mutualTLS(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(raw)
	require.NoError(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{raw}, PrivateKey: private}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	const password = "a secret"
	secure := mutualTLS(t)
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(secure), kfake.EnableSASL(), kfake.SeedTopics(1, "a", "b"),
		kfake.Superuser("PLAIN", "ann", password), kfake.Superuser("SCRAM-SHA-512", "bob", password))
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	brokers, c := fake.ListenAddrs(), &cluster{t: t, brokers: fake.ListenAddrs()}
	ann, bob := plain.Auth{User: "ann", Pass: password}.AsMechanism(), scram.Auth{User: "bob", Pass: password}.AsSha512Mechanism()
	c.client = c.connect(kgo.DialTLSConfig(secure), kgo.SASL(ann))
	c.fill("a", 0, 0, 5)

	source := kafka.Source[int](brokers, "a", kafka.TLS(secure), kafka.SASL(bob), kafka.Bounded())
	require.NoError(t, run(t, copyJob(source, kafka.Sink[int](brokers, "b", kafka.TLS(secure), kafka.SASL(ann)))))
	assert.Equal(t, numbers(0, 5), readAll(c, "b", kafka.TLS(secure), kafka.SASL(ann)))

	// Some brokers just hang up, which only the outage limit tells from a restart.
	impatient := kafka.Patience(20 * time.Millisecond)
	for cause, options := range map[string][]kafka.Option{
		"failed to verify certificate": {kafka.TLS(&tls.Config{RootCAs: x509.NewCertPool()}), kafka.SASL(ann)},
		"TLS":                          {kafka.SASL(ann), impatient},
		"SASL":                         {kafka.TLS(secure), kafka.SASL(plain.Auth{User: "ann", Pass: password + "?"}.AsMechanism()), impatient},
	} {
		job, _ := collect(kafka.Source[int](brokers, "a", options...))
		if err := run(t, job); assert.ErrorContains(t, err, cause) {
			assert.NotContains(t, err.Error(), password)
		}
	}
}
