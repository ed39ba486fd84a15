package reprise.peers.cluster;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import reprise.peers.live.Order;
import reprise.peers.live.Schedule;

/**
 * Gives each position when it is due. The tasks take the positions in turn. A split's number holds
 * its index, and below that how many positions it has given.
 */
final class Positions extends NumberSequenceSource {
  private static final long SPLIT_SIZE = 1L << 40;
  private static final int BATCH = 1024;

  private final Order order;

  private Positions(Order order) {
    super(0, order.parallelism() * SPLIT_SIZE - 1);
    this.order = order;
  }

  static DataStream<Long> of(StreamExecutionEnvironment env, Order order) {
    return env.fromSource(new Positions(order), WatermarkStrategy.noWatermarks(), "positions");
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<Long, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new SourceReader<>() {
      private final Schedule schedule = new Schedule(order);
      private final CompletableFuture<Void> assigned = new CompletableFuture<>();
      private NumberSequenceSplit split;
      private long next;

      @Override
      public void start() {
        if (split == null) {
          context.sendSplitRequest();
        }
      }

      @Override
      public void addSplits(List<NumberSequenceSplit> splits) {
        split = splits.get(0);
        next = split.from();
        assigned.complete(null);
      }

      private long position() {
        return next / SPLIT_SIZE + next % SPLIT_SIZE * order.parallelism() - order.keys();
      }

      @Override
      public InputStatus pollNext(ReaderOutput<Long> output) {
        for (int n = 0; n < BATCH; n++, next++) {
          if (split == null || !schedule.isDue(position())) {
            return InputStatus.NOTHING_AVAILABLE;
          }
          output.collect(position());
        }
        return InputStatus.MORE_AVAILABLE;
      }

      @Override
      public CompletableFuture<Void> isAvailable() {
        if (split == null) {
          return assigned;
        }
        return new CompletableFuture<Void>().completeOnTimeout(null, schedule.nanosUntil(position()), TimeUnit.NANOSECONDS);
      }

      @Override
      public List<NumberSequenceSplit> snapshotState(long checkpoint) {
        return split == null ? List.of() : List.of(new NumberSequenceSplit(split.splitId(), next, split.to()));
      }

      @Override
      public void notifyNoMoreSplits() {}

      @Override
      public void close() {}
    };
  }
}
