package etcd

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/testutil/freeport"
)

const secret = "open-sesame"

// A process is a connection that can be closed as the engine does it.
type process struct {
	registry.Registry
	cancel context.CancelFunc
}

func connect(t *testing.T, o Options, cluster, job string) process {
	driver, err := New(o)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	r, err := registry.Connect(ctx, driver, cluster, job, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return process{r, cancel}
}

func TestBadOptionsAreNamedWithoutTheirSecrets(t *testing.T) {
	one := []string{"127.0.0.1:1"}
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "0 Endpoints"},
		{Options{Endpoints: make([]string, 65)}, "65 Endpoints"},
		{Options{Endpoints: []string{"a", ""}}, "endpoint 2 of 2 must be"},
		{Options{Endpoints: []string{"https://root:" + secret + "@a:2379"}}, "User and Password"},
		{Options{Endpoints: []string{"root:%" + secret + "/@a"}}, "User and Password"},
		{Options{Endpoints: []string{"http://a?token=" + secret}}, "only a scheme"},
		{Options{Endpoints: []string{"http://root:" + secret}}, "only a scheme"},
		{Options{Endpoints: []string{"http://a/v3"}}, "only a scheme"},
		{Options{Endpoints: []string{"a,b"}}, "only a scheme"},
		{Options{Endpoints: []string{"unix://a"}}, "only a scheme"},
		{Options{Endpoints: []string{"http://a"}, TLS: &tls.Config{}}, "write https"},
		{Options{Endpoints: one, Password: secret}, "go together"},
		{Options{Endpoints: one, Lease: time.Second}, "Lease is 1s"},
		{Options{Endpoints: one, Lease: 2500 * time.Millisecond}, "whole seconds"},
		{Options{Endpoints: one, Timeout: -1}, "Timeout"},
		{Options{Endpoints: one, Prefix: strings.Repeat("p", 1025)}, "Prefix"},
	} {
		_, err := New(c.options)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestEndpointsAreTakenAsPeopleWriteThem(t *testing.T) {
	o, err := Options{Endpoints: []string{" a ", "b:1", "HTTPS://c/", "[::1]"}}.complete()
	require.NoError(t, err)
	assert.Equal(t, []string{"http://a:2379", "http://b:1", "https://c:2379", "http://[::1]:2379"}, o.Endpoints)
	o, err = Options{Endpoints: []string{"a"}, TLS: &tls.Config{}}.complete()
	require.NoError(t, err)
	assert.Equal(t, []string{"https://a:2379"}, o.Endpoints)
}

// mute returns the address of a server that takes connections and says nothing.
func mute(t *testing.T) (*net.TCPListener, []string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, []string{listener.Addr().String()}
}

func TestACallEndsWhenNoServerAnswers(t *testing.T) {
	_, silent := mute(t)
	p := connect(t, Options{Endpoints: silent, Timeout: 20 * time.Millisecond, User: "root", Password: secret}, "c", "j")
	_, _, readErr := p.ReadRecord()
	_, listErr := p.Present()
	for _, err := range []error{readErr, listErr, p.SwapRecord(0, nil), p.Announce(1, "w", "a:1")} {
		require.ErrorContains(t, err, silent[0])
		assert.ErrorContains(t, err, "no answer within 20ms")
		assert.NotErrorIs(t, err, registry.ErrConflict)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestARefusedConnectionIsNamed(t *testing.T) {
	addr, release, err := freeport.Reserve()
	require.NoError(t, err)
	defer release()
	_, _, err = connect(t, Options{Endpoints: []string{addr}, Timeout: 500 * time.Millisecond}, "c", "j").ReadRecord()
	require.ErrorContains(t, err, "connection refused")
}

func TestACallEndsWithItsContext(t *testing.T) {
	listener, silent := mute(t)
	p := connect(t, Options{Endpoints: silent, Timeout: time.Hour, User: "root", Password: secret}, "c", "j")
	ended := make(chan error)
	go func() { ended <- p.Announce(1, "w", "a:1") }()
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	p.cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}
