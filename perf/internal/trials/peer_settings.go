package trials

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// The peers take their checkpoint interval, failure time-out and flush delay from our settings.

// launchFlink starts a job manager. Its task managers are added as they are needed.
func (b *bench) launchFlink(ctx context.Context) (*peer, error) {
	// The synthetic job keeps 300 MB in each, and for a moment twice that while it restores.
	java, err := b.newJVM(ctx, "flink-cluster", "-Xms1g", "-Xmx2g",
		"-Dpekko.remote.classic.startup-timeout=120s", // Many start at once, on few cores.
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED")
	if err != nil {
		return nil, err
	}
	settings := []string{
		"taskmanager.numberOfTaskSlots=1", "pipeline.object-reuse=true", "state.backend.type=hashmap",
		"execution.checkpointing.dir=" + (&url.URL{Scheme: "file", Path: filepath.Join(java.Dir, "checkpoints")}).String(),
		fmt.Sprintf("execution.buffer-timeout.interval=%dms", max(1, b.Config.FlushDelay.Milliseconds())),

		"restart-strategy.type=fixed-delay", "restart-strategy.fixed-delay.delay=0ms", "restart-strategy.fixed-delay.attempts=100000",
		"execution.state-recovery.from-local=true", "execution.checkpointing.local-backup.enabled=true",
		// One heartbeat that cannot be delivered then shows a death, as a refused dial does for us.
		fmt.Sprintf("heartbeat.timeout=%dms", b.Config.FailureTimeout.Milliseconds()),
		fmt.Sprintf("heartbeat.interval=%dms", max(1, min(50, b.Config.FailureTimeout.Milliseconds()/5))),
		"heartbeat.rpc-failure-threshold=1",
		"slotmanager.requirement-check.delay=0ms", "taskmanager.network.request-backoff.initial=5",
	}
	p, err := b.launch("flink", java.Run("reprise.peers.cluster.Master", settings...))
	if err != nil {
		return nil, err
	}
	port, err := p.driver.Expect(ctx, "listening")
	p.newWorker = func() child.Command {
		return java.Run("reprise.peers.flink.TaskManager", append(settings, "jobmanager.rpc.port="+port)...)
	}
	return p, err
}

func (b *bench) launchStreams(ctx context.Context) (*peer, error) {
	java, err := b.newJVM(ctx, "kstreams", "-Xms1g", "-Xmx1g")
	if err != nil {
		return nil, err
	}
	return b.launch("kstreams", java.Run("reprise.peers.kstreams.Main"))
}

// launchJet starts a cluster whose first member is the driver.
func (b *bench) launchJet(ctx context.Context) (*peer, error) {
	java, err := b.newJVM(ctx, "jet", "-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:MaxGCPauseMillis=5",
		"--add-modules=java.se", "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.management/sun.management=ALL-UNNAMED",
		"--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED")
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	p, err := b.launch("jet", java.Run("reprise.peers.jet.Main", ports...))
	if err != nil {
		return nil, err
	}
	p.newWorker = func() child.Command { return java.Run("reprise.peers.jet.Member", ports...) }
	// The others would each found a cluster if the first were not yet listening.
	if err := p.addWorkers(ctx, 0); err != nil {
		return nil, err
	}
	return p, p.addWorkers(ctx, b.Workers-1)
}
