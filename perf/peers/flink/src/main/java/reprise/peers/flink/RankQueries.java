package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.Bid;
import reprise.peers.Event;

/** The queries that rank bids. */
final class RankQueries {
  private static final String BID = "auction bidder price channel:text url:text dateTime extra:text";
  private static final Comparator<Bid> TEXTS =
      Comparator.<Bid, String>comparing(b -> b.channel).thenComparing(b -> b.url).thenComparing(b -> b.extra);

  private RankQueries() {}

  private static Row fill(Row row, Bid b) {
    return row.start().add(b.auction).add(b.bidder).add(b.price).add(b.channel).add(b.url).add(b.dateTime).add(b.extra);
  }

  static DataStream<Row> q18(DataStream<Event> events) {
    Row row = new Row(BID + " op:upsert");
    return Revisions.of(
        events,
        Latest.KIND,
        (e, key) -> e instanceof Bid b && key.set(b.auction, b.bidder),
        (latest, out) -> out.collect(fill(row, latest.bid)));
  }

  static DataStream<Row> q19(DataStream<Event> events) {
    Row row = new Row(BID + " rank_number op:upsert");
    return Revisions.of(events, TopTen.KIND, (e, key) -> e instanceof Bid b && key.set(b.auction, 0), (top, out) -> {
      for (int i = 0; i < top.bids.size(); i++) {
        out.collect(fill(row, top.bids.get(i)).add(i + 1));
      }
    });
  }

  private static final class Latest extends Partial<Event, Latest> {
    static final Kind<Latest> KIND = new Kind<>(Latest.class, Latest::new);
    Bid bid;

    private boolean yieldsTo(Bid b) {
      if (bid == null || b.dateTime != bid.dateTime) {
        return bid == null || b.dateTime > bid.dateTime;
      }
      return b.price != bid.price ? b.price > bid.price : TEXTS.compare(b, bid) < 0;
    }

    @Override
    void add(Event event) {
      if (yieldsTo((Bid) event)) {
        bid = EventCodec.copyOf((Bid) event);
      }
    }

    @Override
    void merge(Latest other) {
      if (yieldsTo(other.bid)) {
        bid = other.bid;
      }
    }

    @Override
    void write(DataOutputView out) throws IOException {
      EventCodec.WRITER.serialize(bid, out);
    }

    @Override
    void read(Kind<Latest> kind, DataInputView in) throws IOException {
      bid = (Bid) kind.events.deserialize(in);
    }
  }

  /** An auction's best bids, the best first. */
  private static final class TopTen extends Partial<Event, TopTen> {
    static final Kind<TopTen> KIND = new Kind<>(TopTen.class, TopTen::new);
    List<Bid> bids = new ArrayList<>();

    private static boolean beats(Bid a, Bid b) {
      if (a.price != b.price) {
        return a.price > b.price;
      }
      if (a.dateTime != b.dateTime) {
        return a.dateTime < b.dateTime;
      }
      return a.bidder != b.bidder ? a.bidder < b.bidder : TEXTS.compare(a, b) < 0;
    }

    private void offer(Bid b, boolean borrowed) {
      int rank = bids.size();
      while (rank > 0 && beats(b, bids.get(rank - 1))) {
        rank--;
      }
      if (rank < 10) {
        if (bids.size() == 10) {
          bids.remove(9);
        }
        bids.add(rank, borrowed ? EventCodec.copyOf(b) : b);
      }
    }

    @Override
    void add(Event event) {
      offer((Bid) event, true);
    }

    @Override
    void merge(TopTen other) {
      for (Bid b : other.bids) {
        offer(b, false);
      }
    }

    @Override
    void write(DataOutputView out) throws IOException {
      EventCodec.WRITER.writeAll(bids, out);
    }

    @Override
    void read(Kind<TopTen> kind, DataInputView in) throws IOException {
      bids = kind.events.readAll(Bid.class, in);
    }
  }
}
