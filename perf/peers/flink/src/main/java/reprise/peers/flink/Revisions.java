package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.TimestampedCollector;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/**
 * Merges partial aggregates, and revises each changed key's rows four times a second, as our
 * queries do. It has one timer for all keys, which is cheaper than one for each.
 */
final class Revisions<A extends Partial<?, A>> extends AbstractStreamOperator<Row> implements OneInputStreamOperator<A, Row> {
  private static final long EVERY_MILLIS = 250;

  private final Partial.Kind<A> kind;
  private final Partial.Result<A> result;
  private transient ValueState<A> state;
  private transient List<Key> changed;
  private transient Collector<Row> rows;

  private Revisions(Partial.Kind<A> kind, Partial.Result<A> result) {
    this.kind = kind;
    this.result = result;
  }

  static <T, A extends Partial<T, A>> DataStream<Row> of(
      DataStream<T> records, Partial.Kind<A> kind, Combiner.Grouping<T> grouping, Partial.Result<A> result) {
    return Combiner.of(records, kind, grouping)
        .keyBy(partial -> partial.key, new CodecType<>(Key.class, Key.CODEC))
        .transform("revise", Row.TYPE, new Revisions<>(kind, result));
  }

  @Override
  public void open() throws Exception {
    ValueStateDescriptor<A> descriptor = new ValueStateDescriptor<>("aggregate", kind);
    state = getPartitionedState(descriptor);
    changed = new ArrayList<>();
    rows = new TimestampedCollector<>(output);
    // After a restore, the flags say which rows are still owed.
    this.<Key>getKeyedStateBackend().applyToAllKeys(VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE, descriptor, (key, kept) -> {
      if (kept.value().changed) {
        owe(key);
      }
    });
  }

  @Override
  public void processElement(StreamRecord<A> element) throws IOException {
    A aggregate = state.value();
    if (aggregate == null) {
      state.update(aggregate = element.getValue());
    } else {
      aggregate.merge(element.getValue());
    }
    if (!aggregate.changed) {
      aggregate.changed = true;
      owe(aggregate.key);
    }
  }

  private void owe(Key key) {
    if (changed.isEmpty()) {
      processingTimeService.registerTimer(processingTimeService.getCurrentProcessingTime() + EVERY_MILLIS, now -> revise());
    }
    changed.add(key);
  }

  @Override
  public void finish() throws IOException {
    revise();
  }

  private void revise() throws IOException {
    for (Key key : changed) {
      setCurrentKey(key);
      A aggregate = state.value();
      aggregate.changed = false;
      result.emit(aggregate, rows);
    }
    changed.clear();
  }
}
