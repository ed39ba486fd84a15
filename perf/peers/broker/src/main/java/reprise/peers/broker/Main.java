package reprise.peers.broker;

import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;

/** A Kafka broker and its controller, on two ports of the loopback address, until the input ends. */
public final class Main {
  private Main() {}

  public static void main(String[] ports) {
    try {
      Path folder = Files.createTempDirectory("kafka"), file = folder.resolve("server.properties");
      Properties settings = settings(ports[0], ports[1], folder.resolve("data"));
      try (OutputStream out = Files.newOutputStream(file)) {
        settings.store(out, null);
      }
      StorageTool.execute(new String[] {"format", "--cluster-id=" + Uuid.randomUuid(), "--config", file.toString()}, System.err);
      new KafkaRaftServer(KafkaConfig.fromProps(settings, false), Time.SYSTEM).startup();
      System.out.println("listening");
      System.in.transferTo(OutputStream.nullOutputStream());
      Runtime.getRuntime().halt(0);
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static Properties settings(String port, String controllerPort, Path data) {
    Properties p = new Properties();
    p.put("process.roles", "broker,controller");
    p.put("node.id", "1");
    p.put("controller.quorum.voters", "1@127.0.0.1:" + controllerPort);
    p.put("listeners", "PLAINTEXT://127.0.0.1:" + port + ",CONTROLLER://127.0.0.1:" + controllerPort);
    p.put("controller.listener.names", "CONTROLLER");
    p.put("log.dirs", data.toString());
    p.put("auto.create.topics.enable", "false");
    p.put("offsets.topic.replication.factor", "1");
    p.put("offsets.topic.num.partitions", "2");
    p.put("transaction.state.log.replication.factor", "1");
    p.put("transaction.state.log.min.isr", "1");
    p.put("transaction.state.log.num.partitions", "2");
    p.put("group.initial.rebalance.delay.ms", "0");
    return p;
  }
}
