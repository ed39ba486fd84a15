package reprise.peers.cluster;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import reprise.peers.live.Order;

/** The job of perf/internal/trials/synthetic.go. A token is its position, and whether it is sound. */
final class Synthetic {
  private static final int MAPS = 3, VALUE_BYTES = 1000;

  private Synthetic() {}

  static DataStream<String> rows(DataStream<Long> positions, Order order) {
    long keys = order.keys();
    DataStream<Tuple2<Long, Boolean>> tokens = positions.map(position -> Tuple2.of(position, true), Types.TUPLE(Types.LONG, Types.BOOLEAN));
    for (int step = 0; step < MAPS; step++) {
      long firstKey = step * keys;
      tokens = tokens.keyBy(token -> (token.f0 + keys) % keys + firstKey, Types.LONG).map(new Visit(keys));
    }
    return tokens
        .filter(token -> token.f0 >= -order.parallelism())
        .map(token -> "{\"position\":" + token.f0 + ",\"sound\":" + token.f1 + "}", Types.STRING);
  }

  private static final class Visit extends RichMapFunction<Tuple2<Long, Boolean>, Tuple2<Long, Boolean>> {
    private final long keys;
    private transient ValueState<byte[]> state;

    Visit(long keys) {
      this.keys = keys;
    }

    @Override
    public void open(OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("value", BytePrimitiveArraySerializer.INSTANCE));
    }

    @Override
    public Tuple2<Long, Boolean> map(Tuple2<Long, Boolean> token) throws Exception {
      byte[] value = state.value();
      boolean found = value != null;
      if (!found) {
        new SplittableRandom(token.f0).nextBytes(value = new byte[VALUE_BYTES]);
      }
      ByteBuffer words = ByteBuffer.wrap(value);
      long lap = (token.f0 + keys) / keys;
      token.f1 &= found ? words.getLong(0) != lap : lap == 0;
      words.putLong(0, lap);
      state.update(value);
      return token;
    }
  }
}
