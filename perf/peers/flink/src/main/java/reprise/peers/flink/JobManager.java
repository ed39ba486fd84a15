package reprise.peers.flink;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import reprise.peers.Event;

/** A session cluster's job manager, which also submits the jobs. Its arguments are settings, as key=value. */
public final class JobManager {
  private static final long WATCH_SECONDS = 5;

  private static volatile JobClient running;

  private JobManager() {}

  /** Starts the job manager, and adds its ports to the configuration. */
  public static void start(Configuration config) throws Exception {
    try (ServerSocket rpc = freePort(); ServerSocket rest = freePort()) {
      config.setString("jobmanager.rpc.port", Integer.toString(rpc.getLocalPort()));
      config.setString("rest.port", Integer.toString(rest.getLocalPort()));
    }
    new StandaloneSessionClusterEntrypoint(config).startCluster();
    config.setString("execution.target", "remote");
  }

  private static ServerSocket freePort() throws IOException {
    return new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
  }

  /** Adds a query and a sink to the events, and starts the job. */
  public interface Dialect {
    JobClient submit(String query, DataStream<Event> events, String output) throws Exception;
  }

  public static void main(String[] args) {
    serve(args, (query, events, output) -> {
      Queries.build(query, events).transform("rows", Types.VOID, new RowSink(output));
      return events.getExecutionEnvironment().executeAsync(query);
    });
  }

  public static void serve(String[] args, Dialect dialect) {
    Configuration config = Node.configuration(args);
    try {
      start(config);
    } catch (Exception e) {
      Node.fail(e);
    }
    System.out.println("listening " + config.getString("jobmanager.rpc.port", ""));
    // Waiting for the result would poll so often that it showed in the measurement.
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(JobManager::watch, WATCH_SECONDS, WATCH_SECONDS, TimeUnit.SECONDS);
    Node.serve((word, rest) -> {
      switch (word) {
        case "job" -> {
          running = submit(new Configuration(config), new ObjectMapper().readTree(rest), dialect);
          System.out.println("submitted");
        }
        case "finish" -> {
          running.getJobExecutionResult().get();
          running = null;
          System.out.println("finished");
        }
        default -> throw new IllegalArgumentException("unknown command " + word);
      }
    });
  }

  private static void watch() {
    JobClient job = running;
    try {
      if (job != null && job.getJobStatus().get() == JobStatus.FAILED) {
        job.getJobExecutionResult().get();
      }
    } catch (Exception e) {
      Node.fail(e);
    }
  }

  private static JobClient submit(Configuration config, JsonNode job, Dialect dialect) throws Exception {
    config.setString("pipeline.object-reuse", "true");
    config.setString("pipeline.auto-watermark-interval", "0"); // The source makes its own.
    config.setString("state.backend.type", "hashmap");
    config.setString("restart-strategy.type", "none");
    config.setString("execution.checkpointing.dir", Path.of(job.get("StateDir").asText()).toUri().toString());
    // The file sink commits its last rows with a final checkpoint. Other jobs are spared that.
    String query = job.get("Query").asText(), input = job.get("Input").asText(), output = job.get("Output").asText();
    config.setString("execution.checkpointing.checkpoints-after-tasks-finish", Boolean.toString(!input.isEmpty()));
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
    int parallelism = job.get("Parallelism").asInt();
    env.setParallelism(parallelism);
    env.enableCheckpointing(Duration.ofNanos(job.get("CheckpointEvery").asLong()).toMillis());

    if (!input.isEmpty()) {
      JsonFiles.write(Queries.build(query, JsonFiles.read(env, input)), output);
      return env.executeAsync(query);
    }
    EventSource source = new EventSource(job.get("Events").asLong(), job.get("FirstID").asLong(), job.get("Rate").asLong(), parallelism);
    DataStream<Event> events = env.fromSource(source, WatermarkStrategy.noWatermarks(), "events", EventCodec.type(EventCodec.ALL));
    return dialect.submit(query, events, output);
  }
}
