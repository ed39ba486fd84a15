// Package etcd lets a job's workers find each other and elect their coordinator
// through etcd, version 3.4 or later.
//
//	cfg := reprise.DefaultConfig()
//	cfg.Cluster, err = etcd.New(etcd.Options{
//		Endpoints: []string{"https://etcd-0:2379", "https://etcd-1:2379", "https://etcd-2:2379"},
//		TLS:       tlsConfig,
//	})
//
// The coordinator's record is rewritten at every checkpoint, so etcd must run with
// automatic compaction. Records of the job never pass through etcd.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
)

// Options say which etcd to use, and how.
type Options struct {
	// Endpoints are the members' URLs, at most 64. Without a scheme it is https if TLS is
	// set, and else http. Without a port it is 2379.
	Endpoints []string
	// Prefix begins every key. The cluster's name and the job's follow it, so one prefix
	// serves any number of both. Empty means "/reprise".
	Prefix string
	// Lease is how long a worker counts as present after etcd last heard from it, in whole
	// seconds from 2 s to 1 h. A coordinator that falls silent is replaced no sooner.
	// Zero means 5 s.
	Lease time.Duration
	// Timeout is how long one endpoint may take to answer, before the next is asked. A call
	// fails after three times that. Zero means 2 s.
	Timeout time.Duration
	// TLS holds the authorities to trust and the client's certificate. With https and nil,
	// the system's authorities are trusted.
	TLS *tls.Config
	// User and Password are for an etcd that has authentication enabled.
	User, Password string
}

const (
	maxEndpoints   = 64
	maxPrefixBytes = 1024
)

// New checks the options and returns a value for Config.Cluster, which any number of
// jobs can share. It sends no request.
func New(options Options) (*reprise.Cluster, error) {
	o, err := options.complete()
	if err != nil {
		return nil, fmt.Errorf("cluster/etcd: %w", err)
	}
	return registry.NewDriver(func(ctx context.Context, cluster, job string, logger *slog.Logger) (registry.Registry, error) {
		// A slash in a name must not lead into another job's keys.
		folder := o.Prefix + "/" + url.PathEscape(cluster) + "/" + url.PathEscape(job) + "/"
		servers := newServers(o)
		return connection{
			record:       &record{ctx: ctx, servers: servers, key: folder + "record"},
			registration: newRegistration(ctx, servers, folder+"workers/", cmp.Or(logger, slog.New(slog.DiscardHandler))),
		}, nil
	}), nil
}

// A connection is one process's registry, for one job.
type connection struct {
	*record
	*registration
}

func (c connection) Close() error {
	c.deregister()
	c.record.servers.close()
	return nil
}

// complete returns checked options with their defaults, which share nothing with o.
func (o Options) complete() (Options, error) {
	o.Prefix = strings.TrimRight(cmp.Or(o.Prefix, "/reprise"), "/")
	o.Lease, o.Timeout, o.TLS = cmp.Or(o.Lease, 5*time.Second), cmp.Or(o.Timeout, 2*time.Second), o.TLS.Clone()
	switch {
	case len(o.Endpoints) == 0 || len(o.Endpoints) > maxEndpoints:
		return o, fmt.Errorf("there are %d Endpoints; give 1 to %d, such as https://etcd-0:2379", len(o.Endpoints), maxEndpoints)
	case len(o.Prefix) > maxPrefixBytes:
		return o, fmt.Errorf("the Prefix has %d bytes, more than %d", len(o.Prefix), maxPrefixBytes)
	case o.Lease < 2*time.Second || o.Lease > time.Hour || o.Lease%time.Second != 0:
		return o, fmt.Errorf("the Lease is %v; etcd takes whole seconds, from 2s to 1h", o.Lease)
	case o.Timeout < time.Millisecond || o.Timeout > time.Hour:
		return o, fmt.Errorf("the Timeout is %v, not from 1ms to 1h", o.Timeout)
	case (o.User == "") != (o.Password == ""):
		return o, errors.New("the User and the Password go together")
	}
	endpoints := make([]string, len(o.Endpoints))
	for i, text := range o.Endpoints {
		var err error
		if endpoints[i], err = parseEndpoint(text, o.TLS != nil); err != nil {
			// The message leaves the endpoint out, as it might hold a password.
			return o, fmt.Errorf("endpoint %d of %d %w", i+1, len(endpoints), err)
		}
	}
	o.Endpoints = endpoints
	return o, nil
}

func parseEndpoint(text string, secure bool) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		if secure {
			text = "https://" + text
		} else {
			text = "http://" + text
		}
	}
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return "", errors.New("holds a user or a password; put those into User and Password")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#,"):
		return "", errors.New("must be only a scheme, a host and a port, such as https://etcd-0:2379")
	case secure && u.Scheme == "http":
		return "", errors.New("begins with http, which would leave TLS unused; write https")
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "2379")), nil
}
