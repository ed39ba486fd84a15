package keyname

// Clonos returns what Clonos calls a setting. Where it has two spellings, one is in its
// manual and the other in its own files.
func Clonos(key string) []string {
	const (
		execution = "jobmanager.execution."
		inflight  = "taskmanager.inflight."
		sender    = "taskmanager.network.memory.sender-extra-"
		netty     = "taskmanager.network.netty."
	)
	switch key {
	case "failover":
		return []string{execution + "failover-strategy"}
	case "standbys":
		return []string{execution + "num-standby-tasks"}
	case "time.granularity":
		return []string{"setAutoTimeSetterInterval"}
	case "inflight.type":
		return []string{inflight + "type"}
	case "inflight.spill.policy":
		return []string{inflight + "spill.policy"}
	case "inflight.spill.trigger":
		return []string{inflight + "spill.availability-trigger", "taskmanager.infight.spill.availability-trigger"}
	case "inflight.spill.poll":
		return []string{inflight + "spill.sleep"}
	case "inflight.prefetch":
		return []string{inflight + "num-prefetch-buffers", inflight + "spill.num-prefetch-buffers"}
	case "inflight.buffers-per-channel":
		return []string{sender + "buffers-per-channel"}
	case "inflight.buffers-per-gate":
		return []string{sender + "buffers-per-gate", sender + "floating-buffers-per-gate"}
	case "causal.depth":
		return []string{"setDeterminantSharingDepth"}
	case "causal.memory-steal":
		return []string{netty + "determinantMemorySteal"}
	case "causal.buffer-size":
		return []string{netty + "determinantBufferSize"}
	case "causal.buffers-per-job":
		return []string{netty + "determinantBuffersPerJob"}
	case "causal.prune":
		return []string{netty + "enableDeltaSharingOptimizations"}
	case "causal.encoding":
		return []string{netty + "determinantDeltaEncodingStrategy"}
	}
	return nil
}
