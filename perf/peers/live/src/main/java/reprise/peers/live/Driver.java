package reprise.peers.live;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Runs an engine's jobs, one at a time. The harness sends "await N", "start ORDER" and "stop", one
 * to a line, and each is answered with "done". Any failure ends the process.
 */
public interface Driver {
  /** Returns when just so many other processes have joined. */
  default void await(int workers) throws Exception {}

  void start(Order order) throws Exception;

  void stop() throws Exception;

  static void serve(Callable<Driver> open) {
    BlockingQueue<String> commands = new LinkedBlockingQueue<>();
    new Thread(() -> {
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().forEach(commands::add);
      Runtime.getRuntime().halt(0);
    }).start();
    try {
      Driver driver = open.call();
      while (true) {
        String[] words = commands.take().split(" ", 2);
        switch (words[0]) {
          case "await" -> driver.await(Integer.parseInt(words[1]));
          case "start" -> driver.start(Order.parse(words[1]));
          case "stop" -> driver.stop();
          default -> throw new IllegalArgumentException("there is no command " + words[0]);
        }
        System.out.println("done");
      }
    } catch (Throwable failure) {
      fail(failure);
    }
  }

  /** Ends the process, and tells the harness why. */
  static void fail(Throwable failure) {
    failure.printStackTrace();
    System.out.println("failed " + failure);
    Runtime.getRuntime().halt(1);
  }

  /** Makes a process that takes no commands end when the harness does. */
  static void endWithInput() {
    new Thread(() -> {
      try {
        System.in.transferTo(OutputStream.nullOutputStream());
      } catch (IOException broken) {
        broken.printStackTrace();
      }
      Runtime.getRuntime().halt(0);
    }).start();
  }
}
