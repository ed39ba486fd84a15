package netio

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/testutil/testca"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

func TestBothSidesSayWhatDoesNotMatch(t *testing.T) {
	ours, theirs := testca.New(t, "ours"), testca.New(t, "theirs")
	plain, good := func(*tcpPeer) {}, certified(ours.Issue(t))
	// It accepts our certificate, but shows one that we do not.
	foreign := theirs.Issue(t)
	testca.Write(t, foreign.CA, ours.PEM+theirs.PEM)
	elsewhere := ours.Issue(t, func(c *x509.Certificate) { c.IPAddresses, c.DNSNames = nil, []string{"other.test"} })
	west := func(p *tcpPeer) { p.options.Cluster = "west" }
	const rejected = "the peer does not accept this process's certificate"

	for name, c := range map[string]struct {
		dialler, acceptor         func(*tcpPeer)
		diallerSays, acceptorSays string
		refused                   bool
	}{
		"cluster":              {plain, west, `belongs to cluster "west", and this process to cluster "east"`, `belongs to cluster "east", and this process to cluster "west"`, true},
		"cluster inside TLS":   {good, func(p *tcpPeer) { good(p); west(p) }, `belongs to cluster "west"`, `belongs to cluster "east"`, true},
		"plain to TLS":         {plain, good, "the peer uses TLS, and this process does not", "this process uses TLS, and the peer does not", false},
		"TLS to plain":         {good, plain, "this process uses TLS, and the peer does not", "the peer uses TLS, and this process does not", false},
		"dialler's authority":  {certified(foreign), good, rejected, `issuer "CN=theirs") is not accepted: x509: certificate signed by unknown authority`, false},
		"acceptor's authority": {good, certified(foreign), `issuer "CN=theirs") is not accepted`, rejected, false},
		"acceptor's host":      {good, certified(elsewhere), "cannot validate certificate for 127.0.0.1", rejected, false},
	} {
		t.Run(name, func(t *testing.T) {
			dialler, acceptor := newTCPPeer(t, c.dialler), newTCPPeer(t, c.acceptor)
			dialler.Dial(acceptor.Addr(), nil)
			failed := awaitTCP(t, dialler.failed)
			assert.Equal(t, c.refused, failed.refused)
			assert.ErrorContains(t, failed.err, c.diallerSays)
			for p, says := range map[*tcpPeer]string{dialler: c.diallerSays, acceptor: c.acceptorSays} {
				line := strings.ReplaceAll(awaitTCP(t, p.logged), `\"`, `"`)
				assert.Contains(t, line, "level=WARN")
				assert.Contains(t, line, says)
				assert.Empty(t, p.connected)
			}
		})
	}
}

func TestAPeerWithoutAValidCertificateHearsNoHello(t *testing.T) {
	ca := testca.New(t, "ours")
	files := ca.Issue(t, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	expired, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	require.NoError(t, err)
	for want, shown := range map[string][]tls.Certificate{"didn't provide a certificate": nil, "certificate has expired": {expired}} {
		p := newTCPPeer(t, certified(ca.Issue(t)))
		config := p.certs.ClientConfig(Loopback)
		config.GetClientCertificate, config.Certificates = nil, shown
		socket := p.plainSocket(t)
		stream := tls.Client(socket, config)
		_ = wire.WriteHello(stream, wire.Version, p.endpoint.hello(nil)) // the refusal may come first
		_, err := wire.ReadHello(stream)
		assert.Error(t, err)
		require.NoError(t, socket.Close())
		assert.Contains(t, awaitTCP(t, p.logged), want)
		assert.Empty(t, p.connected)
	}
}

func TestAnotherVersionIsNamedInsideTLS(t *testing.T) {
	p := newTCPPeer(t, certified(testca.New(t, "ours").Issue(t)))
	stream := p.bareStream(t)
	require.NoError(t, wire.WriteHello(stream, 77, wire.Hello{}))
	_, err := wire.ReadHello(stream)
	require.NoError(t, err, "the answer has our version")
	require.NoError(t, stream.Close())
	assert.Contains(t, awaitTCP(t, p.logged), "protocol version 77")
}

func TestAPortTakesUpNewCertificatesAndKeepsItsConnections(t *testing.T) {
	old, next := testca.New(t, "old"), testca.New(t, "next")
	files := old.Issue(t)
	p := newTCPPeer(t, certified(files), func(p *tcpPeer) { p.limits.reloadEvery = time.Millisecond })
	veteran, newcomer := newTCPPeer(t, certified(old.Issue(t))), newTCPPeer(t, certified(next.Issue(t)))
	conn, _ := veteran.connect(t, p)

	require.NoError(t, os.Remove(files.Key))
	assert.Contains(t, awaitTCP(t, p.logged), "the earlier ones stay in use")
	veteran.connect(t, p)

	next.Issue(t).MoveTo(t, files)
	assert.Contains(t, awaitTCP(t, p.logged), "reloaded the certificates")
	newcomer.connect(t, p)
	p.connect(t, newcomer)
	veteran.Dial(p.Addr(), nil)
	assert.ErrorContains(t, awaitTCP(t, veteran.failed).err, "unknown authority")
	conn.Send([]byte("still here"), bufpool.Slice{})
	assert.Equal(t, "still here", string(awaitTCP(t, p.received).head))
}

// The check is asked directly, so that no socket is made for these addresses.
func TestOnlyLoopbackIsOpenWithoutTLSOrConsent(t *testing.T) {
	closed := newTCPPeer(t)
	secure := newTCPPeer(t, certified(testca.New(t, "ours").Issue(t)))
	insecure := newTCPPeer(t, func(p *tcpPeer) { p.options.Insecure = true })
	for _, addr := range []string{"127.0.0.1:1", "127.8.0.3:1", "[::1]:1", "[::ffff:127.0.0.1]:1"} {
		assert.NoError(t, closed.checkExposure("", addr, nil), addr)
	}
	for _, addr := range []string{":1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[fe80::1%eth0]:1"} {
		assert.ErrorIs(t, closed.checkExposure("", addr, nil), ErrExposed, addr)
		assert.NoError(t, secure.checkExposure("", addr, nil), addr)
		assert.NoError(t, insecure.checkExposure("", addr, nil), addr)
	}
}

func TestAnAddressWithoutAHostIsDialledOnLoopback(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(), newPeer()
		addr := strings.TrimPrefix(b.Addr(), Loopback)
		a.Dial(addr, nil)
		assert.Equal(t, addr, awaitTCP(t, a.connected).dialled)
	})
}

func TestWarningsDoNotFloodAndNoiseHidesNoMismatch(t *testing.T) {
	logged, now := make(tcpLog, 100), time.Now()
	w := newWarnings(slog.New(slog.NewTextHandler(logged, nil)))
	w.now = func() time.Time { return now }
	noise := func() {
		for i := range 1000 {
			w.warn("turned away", net.JoinHostPort(fmt.Sprint("host", i%100), fmt.Sprint(i)), errors.New("noise"))
		}
	}
	noise()
	require.Len(t, logged, warnHosts)
	for range warnHosts {
		<-logged
	}
	w.warn("turned away", "host0:1", peerHasTLS())
	assert.Contains(t, awaitTCP(t, logged), "uses TLS")

	now = now.Add(warnEvery)
	noise()
	assert.Contains(t, awaitTCP(t, logged), fmt.Sprint("omitted=", 1000-warnHosts))
}
