package reprise.peers.cluster;

import java.io.IOException;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.client.JobCancellationException;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;
import reprise.peers.flink.JobManager;
import reprise.peers.flink.Node;
import reprise.peers.live.Driver;
import reprise.peers.live.Order;

/** A job manager for jobs that are played by the clock. Its arguments are settings, as key=value. */
public final class Master implements Driver {
  private final Configuration config;
  private JobClient job;

  private Master(Configuration config) throws Exception {
    this.config = config;
    JobManager.start(config);
    System.out.println("listening " + config.getString("jobmanager.rpc.port", ""));
  }

  public static void main(String[] args) {
    Driver.serve(() -> new Master(Node.configuration(args)));
  }

  /** Each task manager has one slot, which must also be free. */
  @Override
  public void await(int workers) throws IOException, InterruptedException {
    URI overview = URI.create("http://127.0.0.1:" + config.getString("rest.port", "") + "/overview");
    while (true) {
      try (var answer = overview.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
        String text = new String(answer.readAllBytes(), StandardCharsets.UTF_8);
        if (text.contains("\"taskmanagers\":" + workers + ",") && text.contains("\"slots-available\":" + workers + ",")) {
          return;
        }
      }
      Thread.sleep(50);
    }
  }

  @Override
  public void start(Order order) throws Exception {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(new Configuration(config));
    env.setParallelism(order.parallelism());
    env.enableCheckpointing(order.checkpointMillis());
    if (order.broker().isEmpty()) {
      DataStream<Long> positions = Positions.of(env, order);
      DataStream<String> rows = order.query().equals("synthetic") ? Synthetic.rows(positions, order) : Nexmark.generated(positions, order);
      rows.transform("rows", Types.VOID, new ProbeSink(order));
    } else {
      Nexmark.fromKafkaToKafka(env, order);
    }
    job = env.executeAsync(order.query());
  }

  @Override
  public void stop() throws Exception {
    job.cancel().get();
    job.getJobExecutionResult().exceptionally(failure -> {
      if (ExceptionUtils.findThrowable(failure, JobCancellationException.class).isEmpty()) {
        Driver.fail(failure);
      }
      return null;
    }).get();
  }
}
