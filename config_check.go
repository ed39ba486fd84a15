package reprise

import (
	"errors"
	"fmt"
	"slices"
)

// Validate reports every bad value and every conflict, by key, one to a line.
func (c Config) Validate() error {
	if c.BufferSize == 0 && c.CausalBufferSize == 0 {
		return errors.New("the Config lacks its defaults; start from reprise.DefaultConfig()")
	}
	var problems []error
	bad := map[string]bool{}
	for _, s := range c.table() {
		if err := s.check(); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", s.key, err))
			bad[s.key] = true
		}
	}
	// Sums over values that are out of range would only repeat those errors.
	if !bad["memory"] && !bad["network.buffer-size"] &&
		!bad["causal.memory-steal"] && !bad["causal.buffer-size"] && !bad["causal.buffers-per-job"] {
		problems = append(problems, c.memoryConflicts()...)
	}
	return errors.Join(slices.Concat(problems, c.clusterConflicts(), c.portConflicts())...)
}

// minNetworkBuffers is the least that lets one task read, write and replay.
const minNetworkBuffers = 8

func (c Config) memoryConflicts() (problems []error) {
	causalBuffers := min(int64(c.CausalBuffers), int64(c.CausalSteal*float64(c.Memory))/c.CausalBufferSize)
	if causalBuffers == 0 && c.Guarantee == ExactlyOnce && c.Failover == StandbyFailover {
		problems = append(problems, fmt.Errorf("causal.memory-steal: %v of memory=%s is less than one causal.buffer-size=%s",
			c.CausalSteal, formatSize(c.Memory), formatSize(c.CausalBufferSize)))
	}
	if c.Memory-causalBuffers*c.CausalBufferSize < minNetworkBuffers*c.BufferSize {
		problems = append(problems, fmt.Errorf("memory: %s, less the share of causal logs, holds fewer than %d buffers of network.buffer-size=%s",
			formatSize(c.Memory), minNetworkBuffers, formatSize(c.BufferSize)))
	}
	return problems
}
