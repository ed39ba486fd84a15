package chaos

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// A Network is a network namespace for each host, joined by a bridge in that of host
// 0. None has a route to anywhere else. It needs root and iproute2's ip. Its value is
// the beginning of the namespaces' names.
type Network string

// MaxHosts is how many hosts the network has addresses for.
const MaxHosts = 250

func (n Network) namespace(host int) string { return fmt.Sprint(string(n), "-", host) }

// Address returns a host's IP address, from the range set aside for benchmarks.
func (Network) Address(host int) string { return fmt.Sprint("198.18.0.", host+1) }

// Command returns a command that runs on a host.
func (n Network) Command(host int, program string, args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", n.namespace(host), program}, args...)...)
}

// Create makes the namespaces. The caller removes them, also after an error.
func (n Network) Create(hosts int) (remove func() error, err error) {
	made := 0
	remove = func() (err error) {
		for host := range made {
			err = errors.Join(err, ip("netns delete %s", n.namespace(host)))
		}
		return err
	}
	for host := range hosts {
		if err := ip("netns add %s", n.namespace(host)); err != nil {
			return remove, err
		}
		made++
		if err := n.plugIn(host); err != nil {
			return remove, err
		}
	}
	return remove, nil
}

func (n Network) plugIn(host int) error {
	own, hub := "-n "+n.namespace(host), "-n "+n.namespace(0)
	steps := []string{hub + " link add eth0 address 02:00:00:00:00:01 type bridge"}
	if host > 0 {
		steps = []string{
			fmt.Sprintf("%s link add port%d type veth peer name eth0 netns %s", hub, host, n.namespace(host)),
			fmt.Sprintf("%s link set port%d master eth0 up", hub, host),
		}
	}
	for _, step := range append(steps, own+" address add "+n.Address(host)+"/24 dev eth0", own+" link set eth0 up", own+" link set lo up") {
		if err := ip("%s", step); err != nil {
			return err
		}
	}
	return nil
}

// Cut makes all packets from one host to another vanish, by addressing them to a
// card that does not exist. Neither side gets an error.
func (n Network) Cut(from, to int) error {
	return ip("-n %s neighbour replace %s lladdr 02:00:00:00:00:ff nud permanent dev eth0", n.namespace(from), n.Address(to))
}

// Mend undoes Cut.
func (n Network) Mend(from, to int) error {
	return ip("-n %s neighbour delete %s dev eth0", n.namespace(from), n.Address(to))
}

func ip(format string, args ...any) error {
	line := fmt.Sprintf(format, args...)
	if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", line, err, strings.TrimSpace(string(output)))
	}
	return nil
}
