package reprise.peers.jet;

import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.jet.Job;
import com.hazelcast.jet.config.JobConfig;
import com.hazelcast.jet.config.ProcessingGuarantee;
import java.util.concurrent.CancellationException;
import reprise.peers.live.Driver;
import reprise.peers.live.Order;

/** The first member of a Hazelcast cluster, which also submits its jobs. */
public final class Main implements Driver {
  private final HazelcastInstance member;
  private Job job;

  private Main(int port) {
    member = Member.join(port, port);
  }

  public static void main(String[] args) {
    Driver.serve(() -> new Main(Integer.parseInt(args[0])));
  }

  @Override
  public void await(int workers) throws InterruptedException {
    while (member.getCluster().getMembers().size() != workers + 1) {
      Thread.sleep(10);
    }
  }

  @Override
  public void start(Order order) {
    job = member.getJet().newJob(HotAuctions.pipeline(order), new JobConfig()
        .setProcessingGuarantee(ProcessingGuarantee.EXACTLY_ONCE)
        .setSnapshotIntervalMillis(order.checkpointMillis())
        .setSuspendOnFailure(false));
    job.getFuture().whenComplete((nothing, failure) -> {
      if (failure != null && !(failure instanceof CancellationException)) {
        Driver.fail(failure);
      }
    });
  }

  @Override
  public void stop() {
    job.cancel();
    job.getFuture().exceptionally(cancelled -> null).join();
  }
}
