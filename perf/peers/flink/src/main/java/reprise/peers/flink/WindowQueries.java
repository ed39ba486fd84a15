package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.array.LongPrimitiveArraySerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/**
 * The queries over windows. A key's period is the end of its window or slice. They use state and
 * timers directly: Flink's window operator has no slices, and merges sessions slowly.
 */
final class WindowQueries {
  private static final long WINDOW = 10_000, SLIDE = 2_000;
  private static final String BIDDER_ROW = "bidder bid_count starttime endtime";

  private WindowQueries() {}

  private static long end(long millis, long size) {
    return millis - millis % size + size;
  }

  static DataStream<Row> q5(DataStream<Event> events) {
    DataStream<long[]> counts =
        Combiner.of(events, Count.KIND, (e, key) -> e instanceof Bid b && key.set(b.auction, end(b.dateTime, SLIDE)))
            .keyBy(count -> count.key.id, Types.LONG)
            .process(new Hopping(), PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO);
    Row row = new Row("auction num starttime endtime");
    return tumbling(counts, Hottest.KIND, (count, key) -> key.set(0, count[Hopping.END]), (hottest, out) -> {
      for (long auction : hottest.auctions) {
        out.collect(row.start().add(auction).add(hottest.bids).add(hottest.key.period - WINDOW).add(hottest.key.period));
      }
    });
  }

  static DataStream<Row> q7(DataStream<Event> events) {
    Row row = new Row(BidQueries.SHORT_BID);
    return tumbling(events, Highest.KIND, (e, key) -> e instanceof Bid && key.set(0, end(e.dateTime, WINDOW)), (highest, out) -> {
      for (Bid b : highest.bids) {
        out.collect(BidQueries.shortBid(row, b));
      }
    });
  }

  static DataStream<Row> q8(DataStream<Event> events) {
    Row row = new Row("id name:text starttime");
    return tumbling(
        events,
        Newcomer.KIND,
        (e, key) -> !(e instanceof Bid) && key.set(e instanceof Auction a ? a.seller : ((Person) e).id, end(e.dateTime, WINDOW)),
        (person, out) -> {
          if (person.sells && !person.name.isEmpty()) {
            out.collect(row.start().add(person.key.id).add(person.name).add(person.key.period - WINDOW));
          }
        });
  }

  /** Bids in the same ten seconds are always in the same session, so they can be combined. */
  static DataStream<Row> q11(DataStream<Event> events) {
    return Combiner.of(events, Sessions.Burst.KIND, (e, key) -> e instanceof Bid b && key.set(b.bidder, end(b.dateTime, WINDOW)))
        .keyBy(burst -> burst.key.id, Types.LONG)
        .process(new Sessions(WINDOW, new Row(BIDDER_ROW)), Row.TYPE);
  }

  static DataStream<Row> q12(DataStream<Event> events) {
    Row row = new Row(BIDDER_ROW);
    return tumbling(
        Clocked.of(events),
        Count.KIND,
        (e, key) -> e instanceof Bid b && key.set(b.bidder, end(b.dateTime, WINDOW)),
        (count, out) -> out.collect(row.start().add(count.key.id).add(count.n).add(count.key.period - WINDOW).add(count.key.period)));
  }

  private static <T, A extends Windowed<T, A>> DataStream<Row> tumbling(
      DataStream<T> records, Partial.Kind<A> kind, Combiner.Grouping<T> grouping, Partial.Result<A> result) {
    return Combiner.of(records, kind, grouping).keyBy(partial -> partial.key, new CodecType<>(Key.class, Key.CODEC)).process(
        new Stateful<Key, A, A, Row>(kind) {
          @Override
          public void processElement(A partial, Context context, Collector<Row> out) throws IOException {
            A aggregate = state.value();
            if (aggregate == null) {
              state.update(partial);
              context.timerService().registerEventTimeTimer(partial.due());
            } else {
              aggregate.merge(partial);
            }
          }

          @Override
          public void onTimer(long time, OnTimerContext context, Collector<Row> out) throws IOException {
            result.emit(state.value(), out);
            state.clear();
          }
        },
        Row.TYPE);
  }

  private abstract static class Windowed<T, A extends Windowed<T, A>> extends Partial<T, A> {
    @Override
    final long due() {
      return key.period - 1;
    }
  }

  private static final class Count extends Windowed<Event, Count> {
    static final Kind<Count> KIND = new Kind<>(Count.class, Count::new);
    long n;

    @Override
    void add(Event event) {
      n++;
    }

    @Override
    void merge(Count other) {
      n += other.n;
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeLong(n);
    }

    @Override
    void read(Kind<Count> kind, DataInputView in) throws IOException {
      n = in.readLong();
    }
  }

  /** Adds up an auction's slices for each window. Its state is pairs of a slice's end and its count. */
  private static final class Hopping extends Stateful<Long, Count, long[], long[]> {
    static final int AUCTION = 0, BIDS = 1, END = 2;
    private final long[] result = new long[3];

    Hopping() {
      super(LongPrimitiveArraySerializer.INSTANCE);
    }

    @Override
    public void processElement(Count count, Context context, Collector<long[]> out) throws IOException {
      long[] slices = Objects.requireNonNullElse(state.value(), new long[0]);
      int i = 0;
      while (i < slices.length && slices[i] != count.key.period) {
        i += 2;
      }
      if (i == slices.length) {
        state.update(slices = Arrays.copyOf(slices, i + 2));
        slices[i] = count.key.period;
        context.timerService().registerEventTimeTimer(count.due());
      }
      slices[i + 1] += count.n;
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<long[]> out) throws IOException {
      long[] slices = state.value();
      long end = time + 1, bids = 0;
      int kept = 0;
      for (int i = 0; i < slices.length; i += 2) {
        bids += slices[i] <= end ? slices[i + 1] : 0;
        if (slices[i] > end + SLIDE - WINDOW) {
          slices[kept++] = slices[i];
          slices[kept++] = slices[i + 1];
        }
      }
      if (bids > 0) {
        result[AUCTION] = context.getCurrentKey();
        result[BIDS] = bids;
        result[END] = end;
        out.collect(result);
      }
      if (kept == 0) {
        state.clear();
        return;
      }
      if (kept < slices.length) {
        state.update(Arrays.copyOf(slices, kept));
      }
      context.timerService().registerEventTimeTimer(time + SLIDE);
    }
  }

  private static final class Hottest extends Windowed<long[], Hottest> {
    static final Kind<Hottest> KIND = new Kind<>(Hottest.class, Hottest::new);
    final List<Long> auctions = new ArrayList<>();
    long bids;

    private void offer(long auction, long count) {
      if (count > bids) {
        auctions.clear();
        bids = count;
      }
      if (count == bids) {
        auctions.add(auction);
      }
    }

    @Override
    void add(long[] count) {
      offer(count[Hopping.AUCTION], count[Hopping.BIDS]);
    }

    @Override
    void merge(Hottest other) {
      other.auctions.forEach(auction -> offer(auction, other.bids));
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeLong(bids);
      out.writeInt(auctions.size());
      for (long auction : auctions) {
        out.writeLong(auction);
      }
    }

    @Override
    void read(Kind<Hottest> kind, DataInputView in) throws IOException {
      bids = in.readLong();
      for (int left = in.readInt(); left > 0; left--) {
        auctions.add(in.readLong());
      }
    }
  }

  private static final class Highest extends Windowed<Event, Highest> {
    static final Kind<Highest> KIND = new Kind<>(Highest.class, Highest::new);
    List<Bid> bids = new ArrayList<>();

    @Override
    void add(Event event) {
      Bid b = (Bid) event;
      long best = bids.isEmpty() ? b.price : bids.get(0).price;
      if (b.price > best) {
        bids.clear();
      }
      if (b.price >= best) {
        bids.add(EventCodec.copyOf(b));
      }
    }

    @Override
    void merge(Highest other) {
      other.bids.forEach(this::add);
    }

    @Override
    void write(DataOutputView out) throws IOException {
      EventCodec.WRITER.writeAll(bids, out);
    }

    @Override
    void read(Kind<Highest> kind, DataInputView in) throws IOException {
      bids = kind.events.readAll(Bid.class, in);
    }
  }

  /** What one window has seen of a person. The name is empty unless they registered in it. */
  private static final class Newcomer extends Windowed<Event, Newcomer> {
    static final Kind<Newcomer> KIND = new Kind<>(Newcomer.class, Newcomer::new);
    String name = "";
    boolean sells;

    @Override
    void add(Event event) {
      if (event instanceof Person p) {
        name = p.name;
      } else {
        sells = true;
      }
    }

    @Override
    void merge(Newcomer other) {
      name = name.isEmpty() ? other.name : name;
      sells |= other.sells;
    }

    @Override
    void write(DataOutputView out) throws IOException {
      Codec.writeText(name, out);
      out.writeBoolean(sells);
    }

    @Override
    void read(Kind<Newcomer> kind, DataInputView in) throws IOException {
      name = kind.readText(in);
      sells = in.readBoolean();
    }
  }
}
