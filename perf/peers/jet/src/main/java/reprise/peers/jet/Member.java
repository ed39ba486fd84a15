package reprise.peers.jet;

import com.hazelcast.config.Config;
import com.hazelcast.config.JoinConfig;
import com.hazelcast.config.NetworkConfig;
import com.hazelcast.core.Hazelcast;
import com.hazelcast.core.HazelcastInstance;
import reprise.peers.live.Driver;

/** A member of the cluster. It talks only to the others, on the loopback address. */
public final class Member {
  private static final String LOOPBACK = "127.0.0.1";

  private Member() {}

  public static void main(String[] args) {
    Driver.endWithInput();
    join(Integer.parseInt(args[0]), 0);
  }

  static HazelcastInstance join(int firstPort, int ownPort) {
    Config config = new Config().setClusterName("reprise-compare-" + firstPort)
        .setProperty("hazelcast.phone.home.enabled", "false")
        .setProperty("hazelcast.socket.bind.any", "false")
        .setProperty("hazelcast.local.localAddress", LOOPBACK)
        .setProperty("hazelcast.wait.seconds.before.join", "0")
        .setProperty("hazelcast.health.monitoring.level", "OFF")
        // A snapshot writes to every partition, so a small cluster is quicker with few.
        .setProperty("hazelcast.partition.count", "23");
    config.getMetricsConfig().setEnabled(false);
    NetworkConfig network = config.getNetworkConfig().setPort(ownPort).setPortAutoIncrement(false);
    network.getInterfaces().setEnabled(true).addInterface(LOOPBACK);
    JoinConfig join = network.getJoin();
    join.getAutoDetectionConfig().setEnabled(false);
    join.getMulticastConfig().setEnabled(false);
    join.getTcpIpConfig().setEnabled(true).addMember(LOOPBACK + ":" + firstPort);
    // One thread in each member runs one task of each step.
    config.getJetConfig().setEnabled(true).setCooperativeThreadCount(1);
    return Hazelcast.newHazelcastInstance(config);
  }
}
