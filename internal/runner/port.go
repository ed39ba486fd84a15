package runner

import (
	"cmp"

	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/worker"
	"github.com/reprise-stream/reprise/netio"
)

// A Port is where an engine meets the others, for all its jobs.
type Port struct {
	// shared is nil if the engine does not listen.
	shared *netio.Port
	// Addr is what the others dial, or empty if the engine does not listen.
	Addr string
}

// OpenPort takes settings that have passed Validate.
func OpenPort(cfg settings.Settings) (*Port, error) {
	if cfg.Listen == "" {
		return &Port{}, nil
	}
	shared, err := netio.Listen(cfg.BindAddress(), netio.Options{
		Cluster: cfg.ClusterName, Cert: cfg.TLSCert, Key: cfg.TLSKey, CA: cfg.TLSCA, Insecure: cfg.Insecure, Logger: loggerOf(cfg),
	})
	if err != nil {
		return nil, err
	}
	return &Port{shared: shared, Addr: cmp.Or(cfg.Advertise, shared.Addr())}, nil
}

// join connects a job's node, which has not started. leave comes after the node has
// stopped; once it returns the node hears nothing more, and its buffers are back.
func (p *Port) join(job string, node *worker.Node) (leave func() error, err error) {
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

// Close comes after every job has left.
func (p *Port) Close() error {
	if p.shared == nil {
		return nil
	}
	return p.shared.Close()
}
