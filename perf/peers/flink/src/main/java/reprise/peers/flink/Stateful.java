package reprise.peers.flink;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;

/** A keyed step with one value for each key. Heap state lets it change that value in place. */
abstract class Stateful<K, IN, S, OUT> extends KeyedProcessFunction<K, IN, OUT> {
  private final TypeSerializer<S> serializer;
  transient ValueState<S> state;

  Stateful(TypeSerializer<S> serializer) {
    this.serializer = serializer;
  }

  @Override
  public void open(OpenContext context) {
    state = getRuntimeContext().getState(new ValueStateDescriptor<>("state", serializer));
  }
}
