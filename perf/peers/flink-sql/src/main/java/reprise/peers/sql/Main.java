package reprise.peers.sql;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import reprise.peers.Event;
import reprise.peers.flink.JobManager;

/** A job manager that runs some of the queries as SQL, one or more of each kind. */
public final class Main {
  private static final String BID = "auction bidder price channel:text url:text dateTime extra:text";
  private static final String SHORT_BID = "auction bidder price dateTime extra:text";
  private static final String TEN_SECONDS = "DESCRIPTOR(ts), INTERVAL '10' SECOND";

  /** The columns are as for a Row. An updating query has a key. */
  private record Query(String columns, String key, String text) {}

  private Main() {}

  private static Query query(String name) {
    return switch (name) {
      case "q0" -> new Query(SHORT_BID, "", "SELECT auction, bidder, price, `dateTime`, extra FROM bid");
      case "q2" -> new Query("auction price", "", "SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0");
      case "q3" -> new Query("name:text city:text state:text id", "", """
          SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
          WHERE a.category = 10 AND p.state IN ('CA', 'ID', 'OR')""");
      case "q5" -> new Query("auction num starttime endtime", "", """
          WITH counts AS (
            SELECT auction, COUNT(*) AS num, window_start, window_end
            FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY auction, window_start, window_end)
          SELECT c.auction, c.num, c.window_start, c.window_end FROM counts c
          JOIN (SELECT MAX(num) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) m
          ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num = m.most""");
      case "q8" -> new Query("id name:text starttime", "", """
          SELECT p.id, p.name, p.window_start
          FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, %1$s) GROUP BY id, name, window_start, window_end) p
          JOIN (SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, %1$s) GROUP BY seller, window_start, window_end) a
          ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""".formatted(TEN_SECONDS));
      case "q11" -> new Query("bidder bid_count starttime endtime", "", """
          SELECT bidder, COUNT(*), window_start, window_end
          FROM SESSION(TABLE bid PARTITION BY bidder, %s) GROUP BY bidder, window_start, window_end""".formatted(TEN_SECONDS));
      case "q17" -> new Query(
          "auction day:day total_bids rank1_bids rank2_bids rank3_bids min_price max_price avg_price sum_price", "auction, `day`", """
          SELECT auction, `dateTime` / 86400000, COUNT(*), COUNT(*) FILTER (WHERE price < 10000),
            COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000), COUNT(*) FILTER (WHERE price >= 1000000),
            MIN(price), MAX(price), AVG(price), SUM(price)
          FROM bid GROUP BY auction, `dateTime` / 86400000""");
      case "q18" -> new Query(BID, "auction, bidder", """
          SELECT auction, bidder, price, channel, url, `dateTime`, extra FROM (
            SELECT auction, bidder, price, channel, url, `dateTime`, extra,
              ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY `dateTime` DESC, price DESC, channel, url, extra) AS place FROM bid)
          WHERE place = 1""");
      case "q20" -> new Query("auction bidder price channel:text url:text bid_dateTime bid_extra:text itemName:text description:text"
          + " initialBid reserve auction_dateTime expires seller category auction_extra:text", "", """
          SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`dateTime`, b.extra, a.itemName, a.description,
            a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra
          FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10""");
      default -> throw new IllegalArgumentException("there is no SQL for " + name);
    };
  }

  public static void main(String[] args) {
    JobManager.serve(args, Main::submit);
  }

  private static JobClient submit(String name, DataStream<Event> events, String output) {
    Query query = query(name);
    StreamTableEnvironment tables = StreamTableEnvironment.create(events.getExecutionEnvironment());
    tables.getConfig()
        .set("table.optimizer.agg-phase-strategy", "TWO_PHASE")
        .set("table.exec.sink.upsert-materialize", "NONE")
        .set("table.exec.sink.keyed-shuffle", "NONE")
        .set("table.exec.sink.not-null-enforcer", "DROP");
    if (!query.key().isEmpty()) {
      tables.getConfig()
          .set("table.exec.mini-batch.enabled", "true")
          .set("table.exec.mini-batch.allow-latency", "250 ms")
          .set("table.exec.mini-batch.size", "65536");
    }
    Tables.events = events;
    String timed = "ts TIMESTAMP(3), WATERMARK FOR ts AS SOURCE_WATERMARK()";
    create(tables, "person", "id name:text city:text state:text", ", " + timed, "");
    create(tables, "auction", "id itemName:text description:text initialBid reserve dateTime expires seller category extra:text", ", " + timed, "");
    create(tables, "bid", BID, ", " + timed, "");
    create(tables, "results", query.columns(), query.key().isEmpty() ? "" : ", PRIMARY KEY (" + query.key() + ") NOT ENFORCED", output);
    return tables.executeSql("INSERT INTO results " + query.text()).getJobClient().orElseThrow();
  }

  private static void create(StreamTableEnvironment tables, String name, String columns, String more, String output) {
    String declared = Arrays.stream(columns.split(" "))
        .map(column -> "`" + column.split(":")[0] + "` " + (column.endsWith(":text") ? "STRING" : column.endsWith("time") ? "TIMESTAMP(3)" : "BIGINT"))
        .collect(Collectors.joining(", "));
    tables.executeSql("CREATE TABLE %s (%s%s) WITH ('connector' = 'nexmark', 'columns' = '%s', 'output' = '%s')"
        .formatted(name, declared, more, columns, output.replace("'", "''")));
  }
}
