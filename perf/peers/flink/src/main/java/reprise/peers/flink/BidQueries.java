package reprise.peers.flink;

import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.Bid;
import reprise.peers.Event;

/** The queries that look at one bid at a time. Each is a single step. */
final class BidQueries {
  static final String SHORT_BID = "auction bidder price dateTime extra:text";

  private static final String[] NAMED_CHANNELS = {"Apple", "Google", "Facebook", "Baidu"};
  private static final String[] NAMED_IDS = {"0", "1", "2", "3"};

  /** In thousandths of a euro. */
  private static final long MILLION = 1_000_000_000;

  private BidQueries() {}

  private static Row begin(Row row, Bid b) {
    return row.start().add(b.auction).add(b.bidder);
  }

  static Row shortBid(Row row, Bid b) {
    return begin(row, b).add(b.price).add(b.dateTime).add(b.extra);
  }

  static DataStream<Row> q0(DataStream<Event> events) {
    Row row = new Row(SHORT_BID);
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        out.collect(shortBid(row, b));
      }
    }, Row.TYPE);
  }

  static DataStream<Row> q1(DataStream<Event> events) {
    Row row = new Row("auction bidder price:euros dateTime extra:text");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        out.collect(begin(row, b).add(b.price * 908).add(b.dateTime).add(b.extra));
      }
    }, Row.TYPE);
  }

  static DataStream<Row> q2(DataStream<Event> events) {
    Row row = new Row("auction price");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b && b.auction % 123 == 0) {
        out.collect(row.start().add(b.auction).add(b.price));
      }
    }, Row.TYPE);
  }

  static DataStream<Row> q10(DataStream<Event> events) {
    Row row = new Row(SHORT_BID + " dt:day hm:minute");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        out.collect(shortBid(row, b).add(Row.day(b.dateTime)).add(Row.minute(b.dateTime)));
      }
    }, Row.TYPE);
  }

  /** The side table goes to each task with the job, which is cheaper than broadcast state. */
  static DataStream<Row> q13(DataStream<Event> events) {
    Row row = new Row("auction bidder price dateTime value:text");
    String[] side = BidDetails.sideTable();
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        out.collect(begin(row, b).add(b.price).add(b.dateTime).add(side[(int) (b.auction % 10_000)]));
      }
    }, Row.TYPE);
  }

  static DataStream<Row> q14(DataStream<Event> events) {
    Row row = new Row("auction bidder price:euros dateTime extra:text bidTimeType:text c_counts");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b && Long.compareUnsigned(b.price * 908 - MILLION - 1, 49 * MILLION - 1) < 0) {
        long hour = Row.minute(b.dateTime) / 60;
        String label = 8 <= hour && hour <= 18 ? "dayTime" : hour == 7 || hour == 19 ? "otherTime" : "nightTime";
        out.collect(begin(row, b).add(b.price * 908).add(b.dateTime).add(b.extra).add(label).add(BidDetails.countOfC(b.extra)));
      }
    }, Row.TYPE);
  }

  static DataStream<Row> q21(DataStream<Event> events) {
    Row row = new Row("auction bidder price channel:text channel_id:text");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        String id = channelId(b);
        if (id != null) {
          out.collect(begin(row, b).add(b.price).add(b.channel).add(id));
        }
      }
    }, Row.TYPE);
  }

  private static String channelId(Bid b) {
    for (int i = 0; i < NAMED_CHANNELS.length; i++) {
      if (NAMED_CHANNELS[i].equalsIgnoreCase(b.channel)) {
        return NAMED_IDS[i];
      }
    }
    return BidDetails.channelIdIn(b.url);
  }

  static DataStream<Row> q22(DataStream<Event> events) {
    Row row = new Row("auction bidder price channel:text dir1:text dir2:text dir3:text");
    return events.flatMap((e, out) -> {
      if (e instanceof Bid b) {
        begin(row, b).add(b.price).add(b.channel);
        for (int piece = 0, start = 0; piece < 6; piece++) {
          int end = BidDetails.endOfPiece(b.url, '/', start);
          if (piece >= 3) {
            row.add(start <= end ? b.url.substring(start, end) : null);
          }
          start = end + 1;
        }
        out.collect(row);
      }
    }, Row.TYPE);
  }
}
