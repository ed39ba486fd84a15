package trials

import (
	"fmt"
	"net/url"
	"time"
)

// A jobSpec tells an engine's processes which job to run.
type jobSpec struct {
	workload
	Parallelism, Workers int
	// Origin is a file that appears when the run begins. It holds the time at which
	// position 0 is due, in Unix nanoseconds. Probe is the address for the rows.
	Origin, Probe string
	// With a Broker, the job reads the topic Input and writes the topic Output instead.
	Broker, Input, Output string
}

// forJava spells the spec as reprise.peers.live.Order reads it.
func (o jobSpec) forJava(checkpointInterval time.Duration) string {
	number := func(n int64) []string { return []string{fmt.Sprint(n)} }
	return url.Values{
		"query": {o.Query}, "rate": number(o.Rate), "eventRate": number(o.EventRate), "keys": number(o.Keys),
		"parallelism": number(int64(o.Parallelism)), "checkpointMillis": number(checkpointInterval.Milliseconds()),
		"origin": {o.Origin}, "probe": {o.Probe}, "broker": {o.Broker}, "input": {o.Input}, "output": {o.Output},
	}.Encode()
}
