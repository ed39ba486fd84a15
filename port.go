package reprise

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/reprise-stream/reprise/internal/worker"
	"github.com/reprise-stream/reprise/netio"
)

// A port is where an engine meets the others, for all its jobs.
type port struct {
	// shared is nil if the engine does not listen.
	shared *netio.Port
	// addr is what the others dial, or empty if the engine does not listen.
	addr string
}

// openPort takes a Config that has passed Validate.
func openPort(cfg Config, logger *slog.Logger) (*port, error) {
	if cfg.Listen == "" {
		return &port{}, nil
	}
	shared, err := netio.Listen(cfg.bindAddress(), netio.Options{
		Cluster: cfg.ClusterName, Cert: cfg.TLSCert, Key: cfg.TLSKey, CA: cfg.TLSCA, Insecure: cfg.Insecure, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	return &port{shared: shared, addr: cmp.Or(cfg.Advertise, shared.Addr())}, nil
}

// join connects a job's node, which has not started. leave comes after the node has
// stopped; once it returns the node hears nothing more, and its buffers are back.
func (p *port) join(job string, node *worker.Node) (leave func() error, err error) {
	if p.shared == nil {
		return func() error { return nil }, nil
	}
	endpoint, err := p.shared.Join(job, node.Pool())
	if err != nil {
		return nil, err
	}
	node.Attach(endpoint)
	endpoint.Serve(node)
	return func() error { endpoint.Close(); return nil }, nil
}

// close comes after every job has left.
func (p *port) close() error {
	if p.shared == nil {
		return nil
	}
	return p.shared.Close()
}

func (c Config) usesTLS() bool { return c.TLSCert != "" || c.TLSKey != "" || c.TLSCA != "" }

func (c Config) mayLeaveLoopback() bool { return c.usesTLS() || c.Insecure }

// bindAddress reads a Listen without a host as all that the Config allows.
func (c Config) bindAddress() string {
	if strings.HasPrefix(c.Listen, ":") && !c.mayLeaveLoopback() {
		return netio.Loopback + c.Listen
	}
	return c.Listen
}

// portConflicts reports what is wrong with the settings of the port, for Validate.
func (c Config) portConflicts() (problems []error) {
	report := func(conflict bool, message string) {
		if conflict {
			problems = append(problems, errors.New(message))
		}
	}
	for _, file := range []struct{ key, path string }{{"tls.cert", c.TLSCert}, {"tls.key", c.TLSKey}, {"tls.ca", c.TLSCA}} {
		report(c.usesTLS() && file.path == "", file.key+": it is not set; TLS needs tls.cert, tls.key and tls.ca")
		// Settings are shown in reports, so a key must never be taken for a path.
		report(strings.Contains(file.path, "-----BEGIN"), file.key+": it must be the path of a file, not what the file holds")
	}
	report(c.usesTLS() && c.Insecure, "cluster.insecure: it conflicts with TLS, whose checks cannot be turned off; drop one of the two")
	report(c.Advertise != "" && c.Listen == "", "cluster.advertise: it needs cluster.listen")
	report(namesNoHost(c.Advertise), "cluster.advertise: the others dial this address, so it must name a host, as in 10.0.0.5:7400")
	report((c.Coordinator != "" || c.elects()) && c.Advertise == "" && namesNoHost(c.bindAddress()),
		"cluster.listen: the others dial this address, so a worker must name its own host, as in 10.0.0.5:7400, here or in cluster.advertise")

	checkExposure := func(key string, addrs ...string) {
		for _, addr := range addrs {
			if !c.mayLeaveLoopback() && leavesLoopback(addr) {
				problems = append(problems, fmt.Errorf("%s: %s: %w", key, addr, netio.ErrExposed))
				return
			}
		}
	}
	checkExposure("cluster.listen", c.Listen)
	checkExposure("cluster.advertise", c.Advertise)
	checkExposure("cluster.coordinator", c.Coordinator)
	checkExposure("cluster.peers", c.Peers...)
	return problems
}

// leavesLoopback resolves no name. The port checks again what it binds and dials.
func leavesLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && host != "" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}
