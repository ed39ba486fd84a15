package reprise.peers.jet;

import com.hazelcast.jet.Traverser;
import com.hazelcast.jet.Traversers;
import com.hazelcast.jet.aggregate.AggregateOperation;
import com.hazelcast.jet.aggregate.AggregateOperation1;
import com.hazelcast.jet.aggregate.AggregateOperations;
import com.hazelcast.jet.core.AbstractProcessor;
import com.hazelcast.jet.core.BroadcastKey;
import com.hazelcast.jet.core.EventTimeMapper;
import com.hazelcast.jet.core.EventTimePolicy;
import com.hazelcast.jet.core.ProcessorMetaSupplier;
import com.hazelcast.jet.core.Watermark;
import com.hazelcast.jet.datamodel.KeyedWindowResult;
import com.hazelcast.jet.pipeline.Pipeline;
import com.hazelcast.jet.pipeline.Sinks;
import com.hazelcast.jet.pipeline.Sources;
import com.hazelcast.jet.pipeline.WindowDefinition;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import reprise.peers.Bid;
import reprise.peers.Generator;
import reprise.peers.live.Json;
import reprise.peers.live.Order;
import reprise.peers.live.Probe;
import reprise.peers.live.Schedule;

/** Nexmark's q5. Jet combines within each member before both of its shuffles. */
final class HotAuctions {
  private HotAuctions() {}

  static Pipeline pipeline(Order order) {
    Pipeline pipeline = Pipeline.create();
    pipeline
        .readFrom(Sources.<Long>streamFromProcessorWithWatermarks("auctions-of-bids", true,
            policy -> ProcessorMetaSupplier.of(1, () -> new Source(order, policy))))
        .withNativeTimestamps(Order.LAG_MILLIS)
        .groupingKey(auction -> auction)
        .window(WindowDefinition.sliding(Order.WINDOW_MILLIS, Order.SLIDE_MILLIS))
        .aggregate(AggregateOperations.counting())
        .window(WindowDefinition.tumbling(Order.SLIDE_MILLIS))
        .aggregate(highest())
        .flatMap(hottest -> Traversers.traverseIterable(hottest.result())
            .map(count -> Json.q5(count.key(), count.result(), count.end())))
        .writeTo(Sinks.fromProcessor("rows", ProcessorMetaSupplier.of(1, () -> new Sink(order))));
    return pipeline;
  }

  private static AggregateOperation1<KeyedWindowResult<Long, Long>, ?, List<KeyedWindowResult<Long, Long>>> highest() {
    return AggregateOperation.<List<KeyedWindowResult<Long, Long>>>withCreate(ArrayList::new)
        .<KeyedWindowResult<Long, Long>>andAccumulate(HotAuctions::keepIfHighest)
        .andCombine((best, others) -> others.forEach(count -> keepIfHighest(best, count)))
        .andExportFinish(ArrayList::new);
  }

  private static void keepIfHighest(List<KeyedWindowResult<Long, Long>> best, KeyedWindowResult<Long, Long> count) {
    int order = best.isEmpty() ? 0 : count.result().compareTo(best.get(0).result());
    if (order > 0) {
      best.clear();
    }
    if (order >= 0) {
      best.add(count);
    }
  }

  /** Makes every event when it is due, and passes on only the auction of each bid. */
  private static final class Source extends AbstractProcessor {
    private final Order order;
    private final Schedule schedule;
    private final Generator generator;
    private final EventTimeMapper<Long> mapper;
    private Traverser<Object> pending = Traversers.empty();
    private long next;

    Source(Order order, EventTimePolicy<? super Long> policy) {
      this.order = order;
      schedule = new Schedule(order);
      generator = new Generator(0, order.eventRate());
      mapper = new EventTimeMapper<>(policy);
      mapper.addPartitions(1);
    }

    @Override
    protected void init(Context context) {
      next = context.globalProcessorIndex();
    }

    @Override
    public boolean complete() {
      for (; emitFromTraverser(pending) && schedule.isDue(next); next += order.parallelism()) {
        if (generator.event(next) instanceof Bid bid) {
          pending = mapper.flatMapEvent(bid.auction, 0, bid.dateTime);
        }
      }
      return false;
    }

    @Override
    public boolean saveToSnapshot() {
      return emitFromTraverser(pending) && tryEmitToSnapshot(BroadcastKey.broadcastKey(next % order.parallelism()), next);
    }

    @Override
    protected void restoreFromSnapshot(Object key, Object saved) {
      if ((long) saved % order.parallelism() == next % order.parallelism()) {
        next = (long) saved;
      }
    }
  }

  private static final class Sink extends AbstractProcessor {
    private final Order order;
    private Probe probe;

    Sink(Order order) {
      this.order = order;
    }

    @Override
    protected void init(Context context) throws IOException {
      probe = new Probe(order, context.globalProcessorIndex());
    }

    @Override
    protected boolean tryProcess(int ordinal, Object row) {
      probe.send((String) row);
      return true;
    }

    @Override
    public boolean tryProcessWatermark(Watermark watermark) {
      return true;
    }

    @Override
    public boolean snapshotCommitFinish(boolean success) {
      if (success) {
        probe.checkpointCompleted();
      }
      return true;
    }

    @Override
    public void close() throws IOException {
      if (probe != null) {
        probe.close();
      }
    }
  }
}
