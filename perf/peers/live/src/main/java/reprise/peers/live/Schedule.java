package reprise.peers.live;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/** Tells one task of a source which positions are due. Negative ones always are. */
public final class Schedule {
  private static final long SHORTEST_WAIT_NANOS = 500_000, LOOK_NANOS = 5_000_000;

  private final Order order;
  private boolean begun;
  /** Both are readings of System.nanoTime. */
  private long origin, nextLook = System.nanoTime();
  private long lastDue = -1;

  public Schedule(Order order) {
    this.order = order;
  }

  /** Reads the clock only for a position that was not due at its last reading. */
  public boolean isDue(long position) {
    if (position > lastDue && hasBegun()) {
      lastDue = Math.max(-1, (long) Math.floor((System.nanoTime() - origin) / 1e9 * order.rate()));
    }
    return position <= lastDue;
  }

  public long nanosUntil(long position) {
    if (!begun) {
      return LOOK_NANOS;
    }
    return Math.max(SHORTEST_WAIT_NANOS, origin + (long) (position * 1e9 / order.rate()) - System.nanoTime());
  }

  private boolean hasBegun() {
    if (begun || System.nanoTime() - nextLook < 0) {
      return begun;
    }
    nextLook = System.nanoTime() + LOOK_NANOS;
    Path file = Path.of(order.origin());
    if (Files.exists(file)) {
      try {
        long unixNanos = Long.parseLong(Files.readString(file));
        Instant now = Instant.now();
        origin = System.nanoTime() + unixNanos - ChronoUnit.NANOS.between(Instant.EPOCH, now);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      begun = true;
    }
    return begun;
  }
}
