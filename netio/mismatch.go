package netio

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/reprise-stream/reprise/netio/internal/wire"
)

// A mismatch is a failure to connect that comes from how the two ends are set up,
// not from the network between them.
type mismatch struct {
	// about is one of a few words, by which warnings are grouped.
	about string
	error
}

const (
	aboutCluster = "cluster"
	aboutJob     = "job"
)

// ErrOtherJob marks a refusal by a living process that has another cluster, or lacks the job.
var ErrOtherJob = errors.New("the peer has another cluster, or lacks the job")

func (m mismatch) Is(target error) bool { return target == ErrOtherJob && m.provesAbsence() }

func (m mismatch) Unwrap() error { return m.error }

// provesAbsence is false for a certificate or a version: the peer may be the one that
// was meant, and alive.
func (m mismatch) provesAbsence() bool { return m.about == aboutCluster || m.about == aboutJob }

func (p *Port) otherCluster(theirs string) error {
	return mismatch{aboutCluster, fmt.Errorf("the peer belongs to cluster %q, and this process to cluster %q; check cluster.name and the address",
		theirs, p.options.Cluster)}
}

func noSuchJob(who, job string, others []string) error {
	if len(others) == 0 {
		return mismatch{aboutJob, fmt.Errorf("%s does not run job %q, nor any other yet", who, job)}
	}
	return mismatch{aboutJob, fmt.Errorf("%s does not run job %q; its jobs are %q", who, job, others)}
}

func peerHasTLS() error {
	return mismatch{"transport", errors.New("the peer uses TLS, and this process does not; set tls.cert, tls.key and tls.ca in all processes or in none")}
}

func peerLacksTLS() error {
	return mismatch{"transport", errors.New("this process uses TLS, and the peer does not; set tls.cert, tls.key and tls.ca in all processes or in none")}
}

// explainRefusal returns nil if the answer to a dial is no refusal.
func (p *Port) explainRefusal(answer wire.Hello, job string) error {
	switch answer.Refusal {
	case wire.OtherCluster:
		return p.otherCluster(answer.Cluster)
	case wire.NoSuchJob:
		return noSuchJob("the peer", job, answer.Jobs)
	case wire.NeedsTLS:
		return peerHasTLS()
	case wire.LacksTLS:
		return peerLacksTLS()
	}
	return nil
}

// diagnose recognises the mismatches among the errors of packages tls and wire.
func diagnose(err error) error {
	if errors.As(err, new(mismatch)) {
		return err
	}
	if errors.As(err, new(*wire.VersionError)) {
		return mismatch{"version", err}
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(bad.UnverifiedCertificates) > 0 {
		leaf := bad.UnverifiedCertificates[0]
		return mismatch{"peer's certificate", fmt.Errorf("the peer's certificate (subject %.200q, issuer %.200q) is not accepted: %w", leaf.Subject, leaf.Issuer, bad.Err)}
	}
	// Package tls has no type for the alerts that it receives.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return mismatch{"own certificate", fmt.Errorf("the peer does not accept this process's certificate: %w", alert.Err)}
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(record.RecordHeader[:]) == wire.Magic[:len(record.RecordHeader)] {
		return peerLacksTLS()
	}
	return err
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
