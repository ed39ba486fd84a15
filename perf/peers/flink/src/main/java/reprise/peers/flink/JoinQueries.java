package reprise.peers.flink;

import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/**
 * The queries that join regardless of time. All sides of a join share one input and one state
 * value, which is faster than connected streams. Like ours, a join keeps every record.
 */
final class JoinQueries {
  private static final String BID_ON_ITEM =
      "bidder price channel:text url:text bid_extra:text itemName:text description:text initialBid reserve"
          + " auction_dateTime expires seller category auction_extra:text";

  private JoinQueries() {}

  static DataStream<Row> q3(DataStream<Event> events) {
    Row row = new Row("name:text city:text state:text id");
    return join(
        events,
        EventCodec.HOME,
        (e, out) -> {
          if (e instanceof Auction a && a.category == 10
              || e instanceof Person p && (p.state.equals("CA") || p.state.equals("ID") || p.state.equals("OR"))) {
            out.collect(e);
          }
        },
        e -> e instanceof Auction a ? a.seller : ((Person) e).id,
        (e, kept, out) -> {
          for (Person p : e instanceof Person one ? List.of(one) : kept.persons) {
            for (Auction a : e instanceof Auction one ? List.of(one) : kept.auctions) {
              out.collect(row.start().add(p.name).add(p.city).add(p.state).add(a.id));
            }
          }
        });
  }

  static DataStream<Row> q20(DataStream<Event> events) {
    Row row = new Row(BID_ON_ITEM + " auction bid_dateTime");
    return join(
        events,
        EventCodec.ALL,
        (e, out) -> {
          if (e instanceof Bid || e instanceof Auction a && a.category == 10) {
            out.collect(e);
          }
        },
        e -> e instanceof Bid b ? b.auction : ((Auction) e).id,
        (e, kept, out) -> {
          for (Auction a : e instanceof Auction one ? List.of(one) : kept.auctions) {
            for (Bid b : e instanceof Bid one ? List.of(one) : kept.bids) {
              out.collect(bidOnItem(row, b, a).add(b.auction).add(b.dateTime));
            }
          }
        });
  }

  /** Both joins have the same key, so one step does them. */
  static DataStream<Row> q23(DataStream<Event> events) {
    Row row = new Row(BID_ON_ITEM
        + " person_id name:text emailAddress:text creditCard:text city:text state:text person_extra:text");
    return join(
        events,
        EventCodec.ALL,
        (e, out) -> out.collect(e),
        e -> e instanceof Bid b ? b.bidder : e instanceof Auction a ? a.seller : ((Person) e).id,
        (e, kept, out) -> {
          for (Person p : e instanceof Person one ? List.of(one) : kept.persons) {
            for (Auction a : e instanceof Auction one ? List.of(one) : kept.auctions) {
              for (Bid b : e instanceof Bid one ? List.of(one) : kept.bids) {
                bidOnItem(row, b, a).add(p.id).add(p.name).add(p.emailAddress).add(p.creditCard);
                out.collect(row.add(p.city).add(p.state).add(p.extra));
              }
            }
          }
        });
  }

  private static Row bidOnItem(Row row, Bid b, Auction a) {
    row.start().add(b.bidder).add(b.price).add(b.channel).add(b.url).add(b.extra).add(a.itemName).add(a.description);
    return row.add(a.initialBid).add(a.reserve).add(a.dateTime).add(a.expires).add(a.seller).add(a.category).add(a.extra);
  }

  private interface Pairing extends Serializable {
    /** Emits the rows that a new event makes with the earlier ones of its key. */
    void pair(Event event, Kept kept, Collector<Row> out);
  }

  private static DataStream<Row> join(
      DataStream<Event> events, int fields, FlatMapFunction<Event, Event> filter, KeySelector<Event, Long> key, Pairing pairing) {
    return events.flatMap(filter, EventCodec.type(fields)).keyBy(key, Types.LONG).process(
        new Stateful<Long, Event, Kept, Row>(Kept.codec(fields)) {
          @Override
          public void processElement(Event event, Context context, Collector<Row> out) throws IOException {
            Kept kept = state.value();
            if (kept == null) {
              state.update(kept = new Kept());
            }
            pairing.pair(event, kept, out);
            kept.add(event);
          }
        },
        Row.TYPE);
  }
}
