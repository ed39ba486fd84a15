// Package metrics gives an engine's figures to Prometheus. docs/operations/monitoring.md lists them.
//
// Scrape every process. Each reports its own state, and only a job's coordinator reports
// the job, so a sum over all processes counts nothing twice.
package metrics

import (
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reprise-stream/reprise"
)

// NewCollector returns the metrics of all the engine's jobs, also those that start
// later, for a registry of the host's. It works only during a scrape, and a scrape never
// waits for another process.
func NewCollector(engine *reprise.Engine) prometheus.Collector {
	return &collector{engine: engine, catalogue: newCatalogue(), totals: map[*reprise.Execution]*totals{}}
}

// Handler serves the engine's metrics, with those of the Go runtime and the process. It
// is for hosts that have no registry of their own.
func Handler(engine *reprise.Engine) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(engine), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	engine    *reprise.Engine
	catalogue catalogue

	// mu is held for a whole scrape, so that totals see statuses in their order.
	mu     sync.Mutex
	totals map[*reprise.Execution]*totals
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, family := range c.catalogue {
		descs <- family.desc
	}
}

func (c *collector) Collect(samples chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	jobs := c.engine.Jobs()
	maps.DeleteFunc(c.totals, func(x *reprise.Execution, _ *totals) bool { return !slices.Contains(jobs, x) })
	for _, x := range jobs {
		r := report{c.catalogue, samples, x.Name()}
		local := x.Local()
		r.local(local)
		if !local.Coordinates || local.Ended {
			continue
		}
		if c.totals[x] == nil {
			c.totals[x] = &totals{}
		}
		status := x.Status()
		c.totals[x].update(status)
		r.job(status, c.totals[x])
	}
}
