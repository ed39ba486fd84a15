package reprise.peers.flink;

import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.Bid;
import reprise.peers.Event;

/** The queries that keep daily statistics. Arrays by band of price have the total at index 0. */
final class StatisticsQueries {
  private static final int BANDS = 4;
  private static final String ACTIVITY = byBand("bids") + byBand("bidders") + byBand("auctions") + "op:upsert";

  private StatisticsQueries() {}

  private static String byBand(String what) {
    return "total_X rank1_X rank2_X rank3_X ".replace("X", what);
  }

  private static int band(Bid b) {
    long price = Math.max(b.price, 0); // There is no branch to guess.
    return (int) (3 + (price - 10_000 >> 63) + (price - 1_000_000 >> 63));
  }

  static DataStream<Row> q15(DataStream<Event> events) {
    Row row = new Row("day:day " + ACTIVITY);
    return Revisions.of(
        events,
        Activity.KIND,
        (e, key) -> e instanceof Bid && key.set(0, Row.day(e.dateTime)),
        (day, out) -> out.collect(day.counts(row.start().add(day.key.period))));
  }

  static DataStream<Row> q16(DataStream<Event> events) {
    Row row = new Row("channel:text day:day minute:minute " + ACTIVITY);
    return Revisions.of(
        events,
        Activity.KIND,
        (e, key) -> {
          key.text = e instanceof Bid b ? b.channel : null;
          return key.text != null && key.set(0, Row.day(e.dateTime));
        },
        (day, out) -> out.collect(day.counts(row.start().add(day.key.text).add(day.key.period).add(Row.minute(day.latest)))));
  }

  static DataStream<Row> q17(DataStream<Event> events) {
    Row row = new Row("auction day:day " + byBand("bids") + "min_price max_price avg_price sum_price op:upsert");
    return Revisions.of(events, Prices.KIND, (e, key) -> e instanceof Bid b && key.set(b.auction, Row.day(b.dateTime)), (p, out) -> {
      row.start().add(p.key.id).add(p.key.period).add(p.bids[0]).add(p.bids[1]).add(p.bids[2]).add(p.bids[3]);
      out.collect(row.add(p.min).add(p.max).add(p.sum / p.bids[0]).add(p.sum));
    });
  }

  private static final class Activity extends Partial<Event, Activity> {
    static final Kind<Activity> KIND = new Kind<>(Activity.class, Activity::new);
    final long[] bids = new long[BANDS];
    /** Bidders by band, and then auctions by band. */
    final IdSet[] ids = new IdSet[2 * BANDS];
    long latest;

    Activity() {
      Arrays.setAll(ids, i -> new IdSet());
    }

    @Override
    void add(Event event) {
      Bid b = (Bid) event;
      add(0, b);
      add(band(b), b);
      latest = Math.max(latest, b.dateTime);
    }

    private void add(int band, Bid b) {
      bids[band]++;
      ids[band].add(b.bidder);
      ids[BANDS + band].add(b.auction);
    }

    @Override
    void merge(Activity other) {
      for (int i = 0; i < BANDS; i++) {
        bids[i] += other.bids[i];
        ids[i].merge(other.ids[i]);
        ids[BANDS + i].merge(other.ids[BANDS + i]);
      }
      latest = Math.max(latest, other.latest);
    }

    Row counts(Row row) {
      for (long count : bids) {
        row.add(count);
      }
      for (IdSet set : ids) {
        row.add(set.size());
      }
      return row;
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeLong(latest);
      for (long count : bids) {
        out.writeLong(count);
      }
      for (IdSet set : ids) {
        set.write(out);
      }
    }

    @Override
    void read(Kind<Activity> kind, DataInputView in) throws IOException {
      latest = in.readLong();
      for (int i = 0; i < BANDS; i++) {
        bids[i] = in.readLong();
      }
      for (IdSet set : ids) {
        set.read(in);
      }
    }
  }

  private static final class Prices extends Partial<Event, Prices> {
    static final Kind<Prices> KIND = new Kind<>(Prices.class, Prices::new);
    final long[] bids = new long[BANDS];
    long min = Long.MAX_VALUE, max = Long.MIN_VALUE, sum;

    private void include(long low, long high, long total) {
      min = Math.min(min, low);
      max = Math.max(max, high);
      sum += total;
    }

    @Override
    void add(Event event) {
      Bid b = (Bid) event;
      bids[0]++;
      bids[band(b)]++;
      include(b.price, b.price, b.price);
    }

    @Override
    void merge(Prices other) {
      for (int i = 0; i < BANDS; i++) {
        bids[i] += other.bids[i];
      }
      include(other.min, other.max, other.sum);
    }

    @Override
    void write(DataOutputView out) throws IOException {
      for (long count : bids) {
        out.writeLong(count);
      }
      out.writeLong(min);
      out.writeLong(max);
      out.writeLong(sum);
    }

    @Override
    void read(Kind<Prices> kind, DataInputView in) throws IOException {
      for (int i = 0; i < BANDS; i++) {
        bids[i] = in.readLong();
      }
      include(in.readLong(), in.readLong(), in.readLong());
    }
  }
}
