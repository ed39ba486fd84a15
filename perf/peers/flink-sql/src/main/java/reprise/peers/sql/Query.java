package reprise.peers.sql;

/** A query in SQL. The columns are as for a Row. An updating query has a key. */
record Query(String columns, String key, String text) {
  static final String PERSON = "id name:text emailAddress:text creditCard:text city:text state:text extra:text";
  static final String AUCTION = "id itemName:text description:text initialBid reserve dateTime expires seller category extra:text";
  static final String BID = "auction bidder price channel:text url:text dateTime extra:text";

  private static final String SHORT_BID = "auction bidder price dateTime extra:text";
  private static final String ITEM =
      " itemName:text description:text initialBid reserve auction_dateTime expires seller category auction_extra:text";
  private static final String TEN_SECONDS = "DESCRIPTOR(ts), INTERVAL '10' SECOND";
  private static final String DAY = "`dateTime` / 86400000";
  private static final String MINUTE = "MOD(`dateTime` / 60000, 1440)";
  private static final String VALID_BIDS = "auction a JOIN bid b ON a.id = b.auction WHERE b.`dateTime` BETWEEN a.`dateTime` AND a.expires";
  private static final String ACTIVITY = bands("bids") + bands("bidders") + bands("auctions");
  private static final String COUNT_ACTIVITY = counts("*") + ", " + counts("DISTINCT bidder") + ", " + counts("DISTINCT auction");

  private static String bands(String what) {
    return " total_X rank1_X rank2_X rank3_X".replace("X", what);
  }

  private static String counts(String what) {
    return """
        COUNT(%1$s), COUNT(%1$s) FILTER (WHERE price < 10000), COUNT(%1$s) FILTER (WHERE price >= 10000 AND price < 1000000),
        COUNT(%1$s) FILTER (WHERE price >= 1000000)""".formatted(what);
  }

  static Query named(String name) {
    return switch (name) {
      case "q0" -> new Query(SHORT_BID, "", "SELECT auction, bidder, price, `dateTime`, extra FROM bid");
      case "q1" -> new Query("auction bidder price:euros dateTime extra:text", "",
          "SELECT auction, bidder, price * 908, `dateTime`, extra FROM bid");
      case "q2" -> new Query("auction price", "", "SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0");
      case "q3" -> new Query("name:text city:text state:text id", "", """
          SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
          WHERE a.category = 10 AND p.state IN ('CA', 'ID', 'OR')""");
      case "q4" -> new Query("category avg_price", "category", """
          SELECT category, AVG(won) FROM (SELECT a.category, MAX(b.price) AS won FROM %s GROUP BY a.id, a.category)
          GROUP BY category""".formatted(VALID_BIDS));
      case "q5" -> new Query("auction num starttime endtime", "", """
          WITH counts AS (
            SELECT auction, COUNT(*) AS num, window_start, window_end
            FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY auction, window_start, window_end)
          SELECT c.auction, c.num, c.window_start, c.window_end FROM counts c
          JOIN (SELECT MAX(num) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) m
          ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num = m.most""");
      case "q6" -> new Query("seller avg_price", "seller", """
          WITH sales AS (SELECT a.seller, a.expires, a.id, MAX(b.price) AS won FROM %s GROUP BY a.seller, a.expires, a.id)
          SELECT seller, AVG(won) FROM (
            SELECT seller, won, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place FROM sales)
          WHERE place <= 10 GROUP BY seller""".formatted(VALID_BIDS));
      case "q7" -> new Query(SHORT_BID, "", """
          SELECT b.auction, b.bidder, b.price, b.`dateTime`, b.extra FROM (SELECT * FROM TUMBLE(TABLE bid, %1$s)) b
          JOIN (SELECT MAX(price) AS highest, window_start, window_end FROM TUMBLE(TABLE bid, %1$s) GROUP BY window_start, window_end) m
          ON b.window_start = m.window_start AND b.window_end = m.window_end AND b.price = m.highest""".formatted(TEN_SECONDS));
      case "q8" -> new Query("id name:text starttime", "", """
          SELECT p.id, p.name, p.window_start
          FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, %1$s) GROUP BY id, name, window_start, window_end) p
          JOIN (SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, %1$s) GROUP BY seller, window_start, window_end) a
          ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""".formatted(TEN_SECONDS));
      case "q9" -> new Query(AUCTION + " auction bidder price bid_dateTime bid_extra:text", "id", """
          SELECT id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra,
            auction, bidder, price, bid_dateTime, bid_extra FROM (
            SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra,
              b.auction, b.bidder, b.price, b.`dateTime` AS bid_dateTime, b.extra AS bid_extra,
              ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.`dateTime`, b.bidder, b.extra) AS place FROM %s)
          WHERE place = 1""".formatted(VALID_BIDS));
      case "q10" -> new Query(SHORT_BID + " dt:day hm:minute", "",
          "SELECT auction, bidder, price, `dateTime`, extra, %s, %s FROM bid".formatted(DAY, MINUTE));
      case "q11" -> new Query("bidder bid_count starttime endtime", "", """
          SELECT bidder, COUNT(*), window_start, window_end
          FROM SESSION(TABLE bid PARTITION BY bidder, %s) GROUP BY bidder, window_start, window_end""".formatted(TEN_SECONDS));
      case "q12" -> new Query("bidder bid_count starttime endtime", "", """
          SELECT bidder, COUNT(*), window_start, window_end
          FROM TUMBLE(TABLE bid, %s) GROUP BY bidder, window_start, window_end""".formatted(TEN_SECONDS));
      case "q13" -> new Query("auction bidder price dateTime value:text", "",
          "SELECT auction, bidder, price, `dateTime`, side_value(MOD(auction, 10000)) FROM bid");
      case "q14" -> new Query("auction bidder price:euros bidTimeType:text dateTime extra:text c_counts", "", """
          SELECT auction, bidder, price * 908,
            CASE WHEN %1$s / 60 BETWEEN 8 AND 18 THEN 'dayTime' WHEN %1$s / 60 IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END,
            `dateTime`, extra, count_c(extra)
          FROM bid WHERE price * 908 > 1000000000 AND price * 908 < 50000000000""".formatted(MINUTE));
      case "q15" -> new Query("day:day" + ACTIVITY, "`day`", "SELECT %1$s, %2$s FROM bid GROUP BY %1$s".formatted(DAY, COUNT_ACTIVITY));
      case "q16" -> new Query("channel:text day:day minute:minute" + ACTIVITY, "channel, `day`",
          "SELECT channel, %1$s, MAX(%2$s), %3$s FROM bid GROUP BY channel, %1$s".formatted(DAY, MINUTE, COUNT_ACTIVITY));
      case "q17" -> new Query("auction day:day" + bands("bids") + " min_price max_price avg_price sum_price", "auction, `day`",
          "SELECT auction, %1$s, %2$s, MIN(price), MAX(price), AVG(price), SUM(price) FROM bid GROUP BY auction, %1$s".formatted(DAY, counts("*")));
      case "q18" -> new Query(BID, "auction, bidder", """
          SELECT auction, bidder, price, channel, url, `dateTime`, extra FROM (
            SELECT auction, bidder, price, channel, url, `dateTime`, extra,
              ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY `dateTime` DESC, price DESC, channel, url, extra) AS place FROM bid)
          WHERE place = 1""");
      case "q19" -> new Query(BID + " rank_number", "auction, rank_number", """
          SELECT * FROM (
            SELECT auction, bidder, price, channel, url, `dateTime`, extra,
              ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, `dateTime`, bidder, channel, url, extra) AS place FROM bid)
          WHERE place <= 10""");
      case "q20" -> new Query("auction bidder price channel:text url:text bid_dateTime bid_extra:text" + ITEM, "", """
          SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`dateTime`, b.extra, a.itemName, a.description,
            a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra
          FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10""");
      case "q21" -> new Query("auction bidder price channel:text channel_id:text", "", """
          SELECT * FROM (
            SELECT auction, bidder, price, channel,
              CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                ELSE channel_id(url) END AS id FROM bid)
          WHERE id IS NOT NULL""");
      case "q22" -> new Query("auction bidder price channel:text dir1:text dir2:text dir3:text", "",
          "SELECT auction, bidder, price, channel, url_piece(url, 3), url_piece(url, 4), url_piece(url, 5) FROM bid");
      case "q23" -> new Query("bidder price channel:text url:text bid_extra:text"
          + " person_id name:text emailAddress:text creditCard:text city:text state:text person_extra:text" + ITEM, "", """
          SELECT b.bidder, b.price, b.channel, b.url, b.extra, p.id, p.name, p.emailAddress, p.creditCard, p.city, p.state, p.extra,
            a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime`, a.expires, a.seller, a.category, a.extra
          FROM person p JOIN auction a ON p.id = a.seller JOIN bid b ON p.id = b.bidder""");
      default -> throw new IllegalArgumentException("there is no SQL for " + name);
    };
  }
}
