package reprise.peers.flink;

import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/**
 * Follows each auction while it is open, and emits every bid that becomes its best. Until the
 * auction comes its state holds the early bids, and after that the best alone.
 */
final class Leads extends Stateful<Long, Event, Kept, Leads.Lead> {
  /** A lead never crosses the network. It has outbid nothing if it is the first. */
  static final class Lead implements Serializable {
    transient Auction auction;
    transient Bid bid, outbid;
  }

  private final Lead lead = new Lead();

  /** Says whether the query asks who has won. */
  private final boolean breaksTies;

  private Leads(int fields) {
    super(Kept.codec(fields));
    breaksTies = (fields & EventCodec.BIDDER) != 0;
  }

  /** Only what decides a lead, and the given {@link EventCodec details}, are shuffled and kept. */
  static DataStream<Lead> of(DataStream<Event> events, int details) {
    int fields = details | EventCodec.BID_AUCTION | EventCodec.TERMS;
    FlatMapFunction<Event, Event> moves = (e, out) -> {
      if (!(e instanceof Person)) {
        out.collect(e);
      }
    };
    return events
        .flatMap(moves, EventCodec.type(fields))
        .keyBy(e -> e instanceof Bid b ? b.auction : ((Auction) e).id, Types.LONG)
        .process(new Leads(fields), Types.GENERIC(Lead.class));
  }

  @Override
  public void processElement(Event event, Context context, Collector<Lead> out) throws IOException {
    Kept kept = state.value();
    if (kept == null) {
      state.update(kept = new Kept());
    }
    if (event instanceof Auction a) {
      List<Bid> early = kept.bids;
      kept.bids = List.of();
      kept.add(a);
      context.timerService().registerEventTimeTimer(a.expires);
      for (Bid b : early) {
        offer(kept, b, out);
      }
    } else if (!kept.auctions.isEmpty()) {
      offer(kept, (Bid) event, out);
    } else {
      if (kept.bids.isEmpty()) {
        context.timerService().registerEventTimeTimer(event.dateTime);
      }
      kept.add(event);
    }
  }

  private void offer(Kept kept, Bid b, Collector<Lead> out) {
    Auction a = kept.auctions.get(0);
    Bid best = kept.bids.isEmpty() ? null : kept.bids.get(0);
    if (b.dateTime < a.dateTime || b.dateTime > a.expires || best != null && !beats(b, best)) {
      return;
    }
    if (best == null) {
      kept.add(b);
    } else {
      kept.bids.set(0, b);
    }
    lead.auction = a;
    lead.bid = b;
    lead.outbid = best;
    out.collect(lead);
  }

  private boolean beats(Bid a, Bid b) {
    if (a.price != b.price || !breaksTies) {
      return a.price > b.price;
    }
    if (a.dateTime != b.dateTime) {
      return a.dateTime < b.dateTime;
    }
    return a.bidder != b.bidder ? a.bidder < b.bidder : a.extra.compareTo(b.extra) < 0;
  }

  /** Once the watermark has passed a bid, no auction that opened before it can still arrive. */
  @Override
  public void onTimer(long time, OnTimerContext context, Collector<Lead> out) throws IOException {
    Kept kept = state.value();
    if (kept == null) {
      return;
    }
    long needed = kept.auctions.isEmpty()
        ? kept.bids.stream().mapToLong(b -> b.dateTime).max().orElse(time)
        : kept.auctions.get(0).expires;
    if (needed <= time) {
      state.clear();
    } else if (kept.auctions.isEmpty()) {
      context.timerService().registerEventTimeTimer(needed);
    }
  }
}
