package reprise.peers.flink;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import reprise.peers.Event;
import reprise.peers.Generator;

/**
 * Generates events once the harness says go. The tasks take blocks of them in turn, as ours do. A
 * split is a range of numbers, each of which stands for one of its task's blocks.
 */
final class EventSource implements Source<Event, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
  static final long WATERMARK_LAG = 4_000, WATERMARK_STEP = 1_000;
  private static final long BLOCK_EVENTS = 100;

  private final long events, firstId, rate, tasks, blocksPerTask;
  private final NumberSequenceSource numbers;

  EventSource(long events, long firstId, long rate, int tasks) {
    this.events = events;
    this.firstId = firstId;
    this.rate = rate;
    this.tasks = tasks;
    blocksPerTask = events / BLOCK_EVENTS / tasks + 1;
    numbers = new NumberSequenceSource(0, tasks * blocksPerTask - 1);
  }

  @Override
  public SourceReader<Event, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader(context);
  }

  private final class Reader implements SourceReader<Event, NumberSequenceSplit> {
    private final SourceReaderContext context;
    private final Generator generator = new Generator(firstId, rate);
    private final CompletableFuture<Void> assigned = new CompletableFuture<>();
    private final CompletableFuture<Void> ready = CompletableFuture.allOf(assigned, TaskManager.go);
    private NumberSequenceSplit split;
    private long next, watermark;

    Reader(SourceReaderContext context) {
      this.context = context;
    }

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
      System.out.println("source " + tasks);
    }

    @Override
    public InputStatus pollNext(ReaderOutput<Event> output) {
      if (!ready.isDone()) {
        return InputStatus.NOTHING_AVAILABLE;
      }
      long first = (next % blocksPerTask * tasks + next / blocksPerTask) * BLOCK_EVENTS;
      for (long position = first; position < Math.min(first + BLOCK_EVENTS, events); position++) {
        output.collect(generator.event(position));
      }
      long behind = generator.millis(first) - WATERMARK_LAG - 1;
      if (behind >= watermark + WATERMARK_STEP) {
        output.emitWatermark(new org.apache.flink.api.common.eventtime.Watermark(watermark = behind));
      }
      return ++next > split.to() ? InputStatus.END_OF_INPUT : InputStatus.MORE_AVAILABLE;
    }

    @Override
    public List<NumberSequenceSplit> snapshotState(long checkpoint) {
      boolean open = split != null && next <= split.to();
      return open ? List.of(new NumberSequenceSplit(split.splitId(), next, split.to())) : List.of();
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return ready;
    }

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {}
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.BOUNDED;
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return numbers.createEnumerator(context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> unassigned) {
    return numbers.restoreEnumerator(context, unassigned);
  }

  @Override
  public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
    return numbers.getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
    return numbers.getEnumeratorCheckpointSerializer();
  }
}
