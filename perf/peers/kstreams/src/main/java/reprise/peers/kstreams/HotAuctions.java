package reprise.peers.kstreams;

import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.KeyValueStore;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.live.Json;
import reprise.peers.live.Order;

/** Nexmark's q5. */
final class HotAuctions extends Windowed {
  static final String BIDS = "bids";

  private KeyValueStore<Long, Long> bids;

  HotAuctions() {
    super(Order.SLIDE_MILLIS);
  }

  @Override
  public void init(ProcessorContext<Void, String> context) {
    super.init(context);
    bids = context.getStateStore(BIDS);
  }

  @Override
  void add(long slice, Event event) {
    if (event instanceof Bid bid) {
      Long key = key(slice, bid.auction), before = bids.get(key);
      bids.put(key, before == null ? 1 : before + 1);
    }
  }

  @Override
  void closeSlice(long slice) {
    long first = slice + 1 - Order.WINDOW_MILLIS / Order.SLIDE_MILLIS;
    Map<Long, Long> counts = new HashMap<>();
    entries(bids, first, slice).forEach(entry -> counts.merge(id(entry.key), entry.value, Long::sum));
    long most = counts.values().stream().max(Long::compare).orElse(0L);
    counts.forEach((auction, count) -> {
      if (count == most) {
        emit(Json.q5(auction, count, (slice + 1) * Order.SLIDE_MILLIS));
      }
    });
    drop(bids, first);
  }
}
