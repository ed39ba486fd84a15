package reprise.peers.flink;

import java.io.Serializable;
import java.util.HashMap;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Folds records into partial aggregates before the shuffle, with the limits of our own combiner. */
final class Combiner<T, A extends Partial<T, A>> extends AbstractStreamOperator<A> implements OneInputStreamOperator<T, A> {
  private static final int MAX_KEYS = 1 << 13, MAX_RECORDS = 1 << 16;

  interface Grouping<T> extends Serializable {
    /** Fills in a record's key, or returns false to drop the record. */
    boolean key(T record, Key key);
  }

  private final Partial.Kind<A> kind;
  private final Grouping<T> grouping;
  private transient HashMap<Key, A> held;
  private transient Key probe;
  private transient StreamRecord<A> outgoing;
  private int records;
  private long due = Long.MAX_VALUE;

  private Combiner(Partial.Kind<A> kind, Grouping<T> grouping) {
    this.kind = kind;
    this.grouping = grouping;
  }

  static <T, A extends Partial<T, A>> DataStream<A> of(DataStream<T> records, Partial.Kind<A> kind, Grouping<T> grouping) {
    return records.transform("combine", kind.type(), new Combiner<>(kind, grouping));
  }

  @Override
  public void open() {
    held = new HashMap<>();
    probe = new Key();
    outgoing = new StreamRecord<>(null);
  }

  @Override
  public void processElement(StreamRecord<T> element) {
    if (!grouping.key(element.getValue(), probe)) {
      return;
    }
    A partial = held.get(probe);
    if (partial == null) {
      partial = kind.create(probe.copy());
      held.put(partial.key, partial);
    }
    partial.add(element.getValue());
    due = Math.min(due, partial.due());
    if (++records >= MAX_RECORDS || held.size() >= MAX_KEYS) {
      flush();
    }
  }

  @Override
  public void processWatermark(Watermark watermark) throws Exception {
    if (watermark.getTimestamp() >= due) {
      flush();
    }
    super.processWatermark(watermark);
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    flush();
  }

  @Override
  public void finish() {
    flush();
  }

  private void flush() {
    for (A partial : held.values()) {
      output.collect(outgoing.replace(partial));
    }
    held.clear();
    records = 0;
    due = Long.MAX_VALUE;
  }
}
