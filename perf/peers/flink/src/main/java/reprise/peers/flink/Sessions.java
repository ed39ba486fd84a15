package reprise.peers.flink;

import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;
import org.apache.flink.api.common.typeutils.base.array.LongPrimitiveArraySerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.util.Collector;
import reprise.peers.Event;

/** Merges a bidder's bursts into sessions. Its state is a first time, a last time and a count for each. */
final class Sessions extends Stateful<Long, Sessions.Burst, long[], Row> {
  private final long gap;
  private final Row row;

  Sessions(long gap, Row row) {
    super(LongPrimitiveArraySerializer.INSTANCE);
    this.gap = gap;
    this.row = row;
  }

  @Override
  public void processElement(Burst burst, Context context, Collector<Row> out) throws IOException {
    long[] sessions = Objects.requireNonNullElse(state.value(), new long[0]);
    int kept = 0;
    for (int i = 0; i < sessions.length; i += 3) {
      if (sessions[i] <= burst.last + gap && burst.first <= sessions[i + 1] + gap) {
        burst.include(sessions[i], sessions[i + 1], sessions[i + 2]);
      } else {
        System.arraycopy(sessions, i, sessions, kept, 3);
        kept += 3;
      }
    }
    // A session that has only grown still has its earlier timer, which sets the next.
    if (kept == sessions.length) {
      context.timerService().registerEventTimeTimer(burst.last + gap);
    }
    if (kept + 3 != sessions.length) {
      state.update(sessions = Arrays.copyOf(sessions, kept + 3));
    }
    sessions[kept] = burst.first;
    sessions[kept + 1] = burst.last;
    sessions[kept + 2] = burst.bids;
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<Row> out) throws IOException {
    long[] sessions = Objects.requireNonNullElse(state.value(), new long[0]);
    int kept = 0;
    for (int i = 0; i < sessions.length; i += 3) {
      long end = sessions[i + 1] + gap;
      if (end <= time) {
        out.collect(row.start().add(context.getCurrentKey()).add(sessions[i + 2]).add(sessions[i]).add(end));
      } else {
        context.timerService().registerEventTimeTimer(end);
        System.arraycopy(sessions, i, sessions, kept, 3);
        kept += 3;
      }
    }
    state.update(kept == 0 ? null : Arrays.copyOf(sessions, kept));
  }

  /** Bids of one bidder that are known to share a session. */
  static final class Burst extends Partial<Event, Burst> {
    static final Kind<Burst> KIND = new Kind<>(Burst.class, Burst::new);
    long first = Long.MAX_VALUE, last = Long.MIN_VALUE, bids;

    void include(long from, long to, long count) {
      first = Math.min(first, from);
      last = Math.max(last, to);
      bids += count;
    }

    @Override
    void add(Event bid) {
      include(bid.dateTime, bid.dateTime, 1);
    }

    @Override
    void merge(Burst other) {
      include(other.first, other.last, other.bids);
    }

    @Override
    long due() {
      return first;
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeLong(first);
      out.writeLong(last);
      out.writeLong(bids);
    }

    @Override
    void read(Kind<Burst> kind, DataInputView in) throws IOException {
      include(in.readLong(), in.readLong(), in.readLong());
    }
  }
}
