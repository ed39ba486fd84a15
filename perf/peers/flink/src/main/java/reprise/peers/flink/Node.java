package reprise.peers.flink;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.flink.configuration.Configuration;

/** What the processes of a Flink cluster share. perf/internal/compare/cluster.go has their protocol. */
public final class Node {
  private Node() {}

  public interface Command {
    void run(String word, String rest) throws Exception;
  }

  /** Returns settings that keep a process on loopback, and then those given as key=value. */
  public static Configuration configuration(String[] args) {
    Configuration config = new Configuration();
    for (String key : List.of(
        "jobmanager.rpc.address", "jobmanager.bind-host", "rest.address", "rest.bind-address", "taskmanager.host", "taskmanager.bind-host")) {
      config.setString(key, "127.0.0.1");
    }
    for (String arg : args) {
      String[] pair = arg.split("=", 2);
      config.setString(pair[0], pair[1]);
    }
    return config;
  }

  /** Obeys each line of the standard input. The process ends with the input, or at the first failure. */
  public static void serve(Command command) {
    try {
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line; (line = input.readLine()) != null; ) {
        String[] parts = line.split(" ", 2);
        command.run(parts[0], parts.length > 1 ? parts[1] : "");
      }
      Runtime.getRuntime().halt(0);
    } catch (Throwable e) {
      fail(e);
    }
  }

  static void fail(Throwable e) {
    while (e.getCause() != null) {
      e = e.getCause();
    }
    e.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
