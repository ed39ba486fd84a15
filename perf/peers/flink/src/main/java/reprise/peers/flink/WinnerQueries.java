package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;

/** The queries about winning bids. */
final class WinnerQueries {
  private WinnerQueries() {}

  static DataStream<Row> q9(DataStream<Event> events) {
    Row row = new Row("id itemName:text description:text initialBid reserve dateTime expires seller category extra:text"
        + " auction bidder price bid_dateTime bid_extra:text op:upsert");
    return Leads.of(events, EventCodec.AUCTION | EventCodec.BIDDER | EventCodec.BID_EXTRA).map(lead -> {
      Auction a = lead.auction;
      Bid b = lead.bid;
      row.start().add(a.id).add(a.itemName).add(a.description).add(a.initialBid).add(a.reserve).add(a.dateTime).add(a.expires);
      return row.add(a.seller).add(a.category).add(a.extra).add(b.auction).add(b.bidder).add(b.price).add(b.dateTime).add(b.extra);
    }, Row.TYPE);
  }

  static DataStream<Row> q4(DataStream<Event> events) {
    Row row = new Row("category avg_price op:upsert");
    return Revisions.of(
        Leads.of(events, 0),
        Total.KIND,
        (lead, key) -> key.set(lead.auction.category, 0),
        (total, out) -> out.collect(row.start().add(total.key.id).add(total.sum / total.count)));
  }

  static DataStream<Row> q6(DataStream<Event> events) {
    Row row = new Row("seller avg_price op:upsert");
    return Revisions.of(Leads.of(events, 0), LastTen.KIND, (lead, key) -> key.set(lead.auction.seller, 0), (last, out) -> {
      long sum = 0;
      for (Sale sale : last.sales) {
        sum += sale.price;
      }
      out.collect(row.start().add(last.key.id).add(sum / last.sales.size()));
    });
  }

  private static final class Total extends Partial<Leads.Lead, Total> {
    static final Kind<Total> KIND = new Kind<>(Total.class, Total::new);
    long sum, count;

    @Override
    void add(Leads.Lead lead) {
      sum += lead.bid.price - (lead.outbid == null ? 0 : lead.outbid.price);
      count += lead.outbid == null ? 1 : 0;
    }

    @Override
    void merge(Total other) {
      sum += other.sum;
      count += other.count;
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeLong(sum);
      out.writeLong(count);
    }

    @Override
    void read(Kind<Total> kind, DataInputView in) throws IOException {
      sum = in.readLong();
      count = in.readLong();
    }
  }

  private record Sale(long expires, long auction, long price) {
    boolean isAfter(Sale other) {
      return expires != other.expires ? expires > other.expires : auction > other.auction;
    }
  }

  /** A seller's latest sales, the latest first. */
  private static final class LastTen extends Partial<Leads.Lead, LastTen> {
    static final Kind<LastTen> KIND = new Kind<>(LastTen.class, LastTen::new);
    final List<Sale> sales = new ArrayList<>(2);

    private void offer(Sale sale) {
      int i = 0;
      while (i < sales.size() && sales.get(i).isAfter(sale)) {
        i++;
      }
      if (i == sales.size() || sales.get(i).auction != sale.auction) {
        sales.add(i, sale);
      } else if (sale.price > sales.get(i).price) {
        sales.set(i, sale);
      }
      if (sales.size() > 10) {
        sales.remove(10);
      }
    }

    @Override
    void add(Leads.Lead lead) {
      offer(new Sale(lead.auction.expires, lead.auction.id, lead.bid.price));
    }

    @Override
    void merge(LastTen other) {
      other.sales.forEach(this::offer);
    }

    @Override
    void write(DataOutputView out) throws IOException {
      out.writeByte(sales.size());
      for (Sale sale : sales) {
        out.writeLong(sale.expires);
        out.writeLong(sale.auction);
        out.writeLong(sale.price);
      }
    }

    @Override
    void read(Kind<LastTen> kind, DataInputView in) throws IOException {
      for (int left = in.readByte(); left > 0; left--) {
        sales.add(new Sale(in.readLong(), in.readLong(), in.readLong()));
      }
    }
  }
}
