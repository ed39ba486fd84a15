package protocol

import (
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/encoding"
)

// A Greeting opens a connection, from each side.
type Greeting struct {
	Member
	Coordinator bool
	// Probe says that the dialler only wants to see who listens.
	Probe     bool
	Signature JobSignature
}

// A JobSignature is what all processes of a job must agree on.
type JobSignature struct {
	Job string
	// Graph is the fingerprint of the job's steps and types.
	Graph uint64
	// Settings lists, as key=value, those that shape the protocol.
	Settings string
	// FailureTimeout sets the pace of heartbeats. It may change from one start of a
	// job to the next, so it is no part of the fingerprint.
	FailureTimeout time.Duration
}

// Fingerprint sums up the signature.
func (t JobSignature) Fingerprint() uint64 { return xxh3.HashStringSeed(t.Settings, t.Graph) }

// Conflict says how another process's signature differs, if it does.
func (t JobSignature) Conflict(theirs JobSignature) error {
	switch {
	case t.Job != theirs.Job:
		return fmt.Errorf("it runs job %q, and this process job %q", theirs.Job, t.Job)
	case t.Settings != theirs.Settings:
		return fmt.Errorf("it runs with %s, and this process with %s", theirs.Settings, t.Settings)
	case t.FailureTimeout != theirs.FailureTimeout:
		return fmt.Errorf("it runs with failure.timeout=%s, and this process with %s", theirs.FailureTimeout, t.FailureTimeout)
	case t.Graph != theirs.Graph:
		return fmt.Errorf("its job %q has other steps or types; every process must run the same program", t.Job)
	}
	return nil
}

const protocolVersion = 2

var greetingCodec = encoding.LazyCodec[Greeting]()

// Bytes encodes the greeting, behind the version of the whole protocol.
func (g *Greeting) Bytes() []byte { return greetingCodec().Append([]byte{protocolVersion}, g) }

// ParseGreeting reads what Bytes wrote.
func ParseGreeting(src []byte) (*Greeting, error) {
	if len(src) == 0 || src[0] != protocolVersion {
		return nil, fmt.Errorf("it does not speak version %d of the protocol", protocolVersion)
	}
	return decode(greetingCodec, src[1:])
}
