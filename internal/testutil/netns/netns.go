// Package netns gives a test a network of its own, with hosts that it can cut off from
// each other. It needs Linux, root and iproute2's ip.
//
// Each host is a network namespace that has no name, and belongs to a thread of the
// test. So none outlasts the test's process, however that ends. A bridge in one of them,
// the hub, joins the rest. No route leads anywhere else.
package netns

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Host is a network namespace.
type Host struct {
	// IP is from the range that is set aside for benchmarks.
	IP     string
	t      testing.TB
	thread int
	work   chan func()
	gone   chan struct{}
}

// A Network is a hub and the hosts that are plugged into it.
type Network struct {
	// Hub is the host from which the test itself listens and dials.
	Hub   *Host
	hosts int
}

// New returns a network with only a hub. It skips the test if none can be made here.
func New(t testing.TB) *Network {
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("network namespaces need the program ip, from iproute2")
	}
	hub, err := newHost(t, 1)
	if err != nil {
		t.Skipf("network namespaces cannot be made here; they need Linux and root: %v", err)
	}
	// Without an address of its own, a bridge changes it as ports are added.
	hub.ip("link add eth0 address 02:00:00:00:00:01 type bridge")
	hub.bringUp()
	return &Network{Hub: hub, hosts: 1}
}

// Add plugs in a new host.
func (n *Network) Add() *Host {
	n.hosts++
	h, err := newHost(n.Hub.t, n.hosts)
	require.NoError(n.Hub.t, err)
	n.Hub.ip("link add port%d type veth peer name eth0 netns %d", n.hosts, h.thread)
	n.Hub.ip("link set port%d master eth0 up", n.hosts)
	h.bringUp()
	return h
}

func newHost(t testing.TB, number int) (*Host, error) {
	h := &Host{IP: fmt.Sprint("198.18.0.", number), t: t, work: make(chan func()), gone: make(chan struct{})}
	entered := make(chan error)
	go h.serve(entered)
	if err := <-entered; err != nil {
		return nil, err
	}
	t.Cleanup(func() { close(h.gone) })
	return h, nil
}

func (h *Host) serve(entered chan<- error) {
	runtime.LockOSThread() // for good, so that the thread ends with this goroutine
	if onMainThread() {
		// That one never ends, and lends its namespace to /proc/self. Keep it busy meanwhile.
		defer runtime.UnlockOSThread()
		other := make(chan error)
		go h.serve(other)
		entered <- <-other
		return
	}
	var err error
	h.thread, err = enter()
	entered <- err
	if err != nil {
		return
	}
	for {
		select {
		case work := <-h.work:
			work()
		case <-h.gone:
			return
		}
	}
}

// do runs work in the namespace. Its sockets and child processes stay in there.
func (h *Host) do(work func() error) error {
	done := make(chan error, 1)
	select {
	case h.work <- func() { done <- work() }:
		return <-done
	case <-h.gone:
		return net.ErrClosed
	}
}

func (h *Host) bringUp() {
	h.ip("address add %s/24 dev eth0", h.IP)
	h.ip("link set eth0 up")
	h.ip("link set lo up")
}

func (h *Host) ip(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	var output []byte
	err := h.do(func() (err error) {
		output, err = exec.Command("ip", strings.Fields(line)...).CombinedOutput()
		return err
	})
	require.NoError(h.t, err, "ip %s: %s", line, output)
}

// Start starts a command on the host. It is killed when the host is removed.
func (h *Host) Start(cmd *exec.Cmd) error {
	DieWithParent(cmd)
	return h.do(cmd.Start)
}

// Listen listens on a free port of the host, until the test ends.
func (h *Host) Listen() (listener net.Listener) {
	require.NoError(h.t, h.do(func() (err error) {
		listener, err = net.Listen("tcp", h.IP+":0")
		return err
	}))
	h.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Dial connects from the host to an IP address and a port.
func (h *Host) Dial(ctx context.Context, addr string) (conn net.Conn, err error) {
	err = h.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", addr)
		return err
	})
	return conn, err
}

// Relay returns an address on the host that leads to one outside the network.
func (h *Host) Relay(outside string) string {
	listener := h.Listen()
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			inner, err := listener.Accept()
			if err != nil {
				return
			}
			outer, err := net.Dial("tcp", outside)
			if err != nil {
				_ = inner.Close()
				continue
			}
			go carry(inner, outer)
			go carry(outer, inner)
		}
	}()
	return listener.Addr().String()
}

// Cut makes all packets between two groups of hosts vanish, by addressing them to a card
// that does not exist. Neither side gets an error.
func Cut(these, those []*Host) (mend func()) {
	eachWay := func(do func(from, to *Host)) {
		for _, a := range these {
			for _, b := range those {
				do(a, b)
				do(b, a)
			}
		}
	}
	eachWay(func(from, to *Host) {
		from.ip("neighbour replace %s lladdr 02:00:00:00:00:ff nud permanent dev eth0", to.IP)
	})
	return func() { eachWay(func(from, to *Host) { from.ip("neighbour delete %s dev eth0", to.IP) }) }
}
