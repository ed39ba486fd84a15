// Package netns gives a check a network of its own, with hosts that it can cut off from
// each other. It needs Linux, root and iproute2's ip.
//
// Each host is a network namespace that has no name, and belongs to a thread of this
// process. So none outlasts the process, however that ends. A bridge in one of them,
// the hub, joins the rest. No route leads anywhere else.
package netns

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"
)

// A Host is a network namespace.
type Host struct {
	// IP is from the range that is set aside for benchmarks.
	IP     string
	thread int
	work   chan func()
	// gone is closed with the network.
	gone <-chan struct{}
}

// Loopback is the address of a nil Host.
const Loopback = "127.0.0.1"

// MaxHosts is how many hosts a network has addresses for.
const MaxHosts = 250

// Without an address of its own, a bridge changes it as ports are added.
const bridgeAddress = "02:00:00:00:00:01"

// A Network is a hub and the hosts that are plugged into it.
type Network struct {
	// Hub is the host from which the check itself listens and dials.
	Hub   *Host
	hosts int
	gone  chan struct{}
}

// ErrUnavailable says that no network can be made here.
var ErrUnavailable = errors.New("network namespaces need Linux, root and iproute2")

// New returns a network with only a hub.
func New() (*Network, error) {
	n := &Network{gone: make(chan struct{})}
	_, err := exec.LookPath("ip")
	if err == nil {
		n.Hub, err = n.newHost()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err := n.Hub.bringUp("link add eth0 address " + bridgeAddress + " type bridge"); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Inherit is for a process that was started on the hub of a new network. It takes that over.
func Inherit() (*Network, error) {
	if bridge, err := net.InterfaceByName("eth0"); err != nil || bridge.HardwareAddr.String() != bridgeAddress {
		return nil, errors.New("this process does not run on a hub")
	}
	return &Network{Hub: &Host{IP: address(1)}, hosts: 1, gone: make(chan struct{})}, nil
}

// Close removes the hosts, and so kills the children on them.
func (n *Network) Close() { close(n.gone) }

// Add plugs in a new host.
func (n *Network) Add() (*Host, error) {
	h, err := n.newHost()
	if err != nil {
		return nil, err
	}
	port := fmt.Sprint("port", n.hosts)
	if err := n.Hub.ip(fmt.Sprint("link add ", port, " type veth peer name eth0 netns ", h.thread), "link set "+port+" master eth0 up"); err != nil {
		return nil, err
	}
	return h, h.bringUp()
}

func address(number int) string { return fmt.Sprint("198.18.0.", number) }

func (n *Network) newHost() (*Host, error) {
	n.hosts++
	h := &Host{IP: address(n.hosts), work: make(chan func()), gone: n.gone}
	entered := make(chan error)
	go h.serve(entered)
	return h, <-entered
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

// Do runs work in the namespace. Its sockets and child processes stay in there. A nil
// Host is this process's own namespace.
func (h *Host) Do(work func() error) error {
	if h == nil || h.work == nil {
		return work()
	}
	done := make(chan error, 1)
	select {
	case h.work <- func() { done <- work() }:
		return <-done
	case <-h.gone:
		return net.ErrClosed
	}
}

func (h *Host) bringUp(first ...string) error {
	return h.ip(append(first, "address add "+h.IP+"/24 dev eth0", "link set eth0 up", "link set lo up")...)
}

// ip runs that program once for each line of arguments.
func (h *Host) ip(lines ...string) error {
	return h.Do(func() error {
		for _, line := range lines {
			if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
				return fmt.Errorf("ip %s: %w: %s", line, err, bytes.TrimSpace(output))
			}
		}
		return nil
	})
}

// Listen listens on a free port of the host.
func (h *Host) Listen() (listener net.Listener, err error) {
	err = h.Do(func() (err error) {
		listener, err = net.Listen("tcp", h.Address()+":0")
		return err
	})
	return listener, err
}

// Address returns the host's IP address.
func (h *Host) Address() string {
	if h == nil {
		return Loopback
	}
	return h.IP
}

// Dial connects from the host to an IP address and a port.
func (h *Host) Dial(ctx context.Context, addr string) (conn net.Conn, err error) {
	err = h.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", addr)
		return err
	})
	return conn, err
}

// Cut makes all packets from this host to another vanish, by addressing them to a card
// that does not exist. Neither side gets an error.
func (h *Host) Cut(to *Host) error {
	return h.ip("neighbour replace " + to.IP + " lladdr 02:00:00:00:00:ff nud permanent dev eth0")
}

// Heal undoes Cut.
func (h *Host) Heal(to *Host) error { return h.ip("neighbour delete " + to.IP + " dev eth0") }
