package reprise.peers.live;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** One task's connection to the harness, as perf/internal/trials/probe.go describes. */
public final class Probe implements AutoCloseable {
  private final Socket socket;

  public Probe(Order order, int task) throws IOException {
    String[] address = order.probe().split(":");
    socket = new Socket(address[0], Integer.parseInt(address[1]));
    socket.setTcpNoDelay(true);
    send(task + " " + ProcessHandle.current().pid());
  }

  public void send(String line) {
    try {
      socket.getOutputStream().write(line.concat("\n").getBytes(StandardCharsets.UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public void checkpointCompleted() {
    send("checkpoint");
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
