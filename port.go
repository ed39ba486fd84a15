package reprise

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/reprise-stream/reprise/internal/worker"
	"github.com/reprise-stream/reprise/netio"
)

// A port is where an engine meets the others, for all its jobs.
type port struct {
	cfg    Config
	logger *slog.Logger
	// addr is what the others dial, or empty if the engine does not listen.
	addr string
}

// openPort takes a Config that has passed Validate.
func openPort(cfg Config, logger *slog.Logger) (*port, error) {
	return &port{cfg: cfg, logger: logger}, nil
}

// join connects a job's node, which has not started. leave comes after the node has
// stopped; once it returns the node hears nothing more, and its buffers are back.
func (p *port) join(_ string, node *worker.Node) (leave func() error, err error) {
	if p.cfg.Listen == "" {
		return func() error { return nil }, nil
	}
	tcp, err := netio.Listen(p.cfg.Listen, node.Pool(), p.logger)
	if err != nil {
		return nil, fmt.Errorf("cluster.listen: %w", err)
	}
	p.addr = cmp.Or(p.cfg.Advertise, tcp.Addr())
	node.Attach(tcp, p.addr)
	tcp.Serve(node)
	return tcp.Close, nil
}

// close comes after every job has left.
func (p *port) close() error { return nil }

// portConflicts reports what is wrong with the settings of the port, for Validate.
func (c Config) portConflicts() (problems []error) {
	if others := c.Coordinator != "" || c.elects(); others && c.Listen != "" && namesNoHost(cmp.Or(c.Advertise, c.Listen)) {
		problems = append(problems, fmt.Errorf("cluster.listen: the others dial this address, so a worker must name its own host, as in %s", "10.0.0.5:7400"))
	}
	return problems
}
