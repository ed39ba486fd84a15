package reprise.peers.flink;

import java.lang.management.ManagementFactory;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.taskexecutor.TaskExecutorResourceUtils;
import org.apache.flink.runtime.taskexecutor.TaskManagerRunner;
import reprise.peers.GeneratorCheck;

/** A task manager. Its arguments are settings, as key=value, and must give jobmanager.rpc.port. */
public final class TaskManager {
  /** The sources of the current job wait for this. */
  static volatile CompletableFuture<Void> go = new CompletableFuture<>();

  private TaskManager() {}

  public static void main(String[] args) {
    Configuration config = Node.configuration(args);
    TaskExecutorResourceUtils.adjustForLocalExecution(config);
    new Thread(() -> {
      try {
        Runtime.getRuntime().halt(TaskManagerRunner.runTaskManager(config, PluginUtils.createPluginManagerFromRootFolder(config)));
      } catch (Exception e) {
        Node.fail(e);
      }
    }).start();
    Node.serve((word, rest) -> {
      switch (word) {
        case "prepare" -> {
          go = new CompletableFuture<>();
          System.gc(); // No job pays for the garbage of the one before.
          System.out.println("prepared");
        }
        case "go" -> go.complete(null);
        case "generate" -> {
          long before = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
          GeneratorCheck.generate(Long.parseLong(rest));
          System.out.println("generated " + (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - before) + "ns");
        }
        case "digest" -> System.out.println("digest " + GeneratorCheck.digest(Long.parseLong(rest)));
        default -> throw new IllegalArgumentException("unknown command " + word);
      }
    });
  }
}
