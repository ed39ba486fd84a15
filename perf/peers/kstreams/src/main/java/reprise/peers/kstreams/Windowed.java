package reprise.peers.kstreams;

import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import reprise.peers.Event;
import reprise.peers.live.Order;

/**
 * A query that cuts event time into slices, and closes each once the stream's time is the lag past
 * its end. A store's key is a slice's number and then an id, so that a slice is one range.
 */
abstract class Windowed extends ContextualProcessor<Void, Event, Void, String> {
  private final long sliceMillis;
  private long oldestOpen = -1;

  Windowed(long sliceMillis) {
    this.sliceMillis = sliceMillis;
  }

  abstract void add(long slice, Event event);

  abstract void closeSlice(long slice);

  @Override
  public void process(Record<Void, Event> record) {
    long time = record.value().dateTime, open = (time - Order.LAG_MILLIS) / sliceMillis;
    if (oldestOpen < 0) {
      oldestOpen = open;
    }
    for (; oldestOpen < open; oldestOpen++) {
      closeSlice(oldestOpen);
    }
    add(time / sliceMillis, record.value());
  }

  void emit(String row) {
    context().forward(new Record<Void, String>(null, row, context().currentStreamTimeMs()));
  }

  static long key(long slice, long id) {
    return slice << Integer.SIZE | id;
  }

  static long id(long key) {
    return key & 0xFFFF_FFFFL;
  }

  static <V> List<KeyValue<Long, V>> entries(KeyValueStore<Long, V> store, long firstSlice, long lastSlice) {
    List<KeyValue<Long, V>> entries = new ArrayList<>();
    try (KeyValueIterator<Long, V> range = store.range(key(firstSlice, 0), key(lastSlice + 1, 0) - 1)) {
      range.forEachRemaining(entries::add);
    }
    return entries;
  }

  static <V> void drop(KeyValueStore<Long, V> store, long slice) {
    entries(store, slice, slice).forEach(entry -> store.put(entry.key, null));
  }
}
