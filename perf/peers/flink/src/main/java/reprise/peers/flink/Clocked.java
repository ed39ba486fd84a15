package reprise.peers.flink;

import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import reprise.peers.Event;

/**
 * Dates events by the clock, and makes watermarks from it. Flink's own processing-time windows
 * would read the clock for every record, and drop the last window at the end of the input.
 */
public final class Clocked extends AbstractStreamOperator<Event> implements OneInputStreamOperator<Event, Event> {
  /** Our engine's default for time.granularity. */
  private static final long TICK_MILLIS = 5;

  private long now;

  private Clocked() {}

  public static DataStream<Event> of(DataStream<Event> events) {
    return events.transform("clock", events.getType(), new Clocked());
  }

  @Override
  public void open() {
    now = processingTimeService.getCurrentProcessingTime();
    processingTimeService.scheduleWithFixedDelay(time -> tick(), TICK_MILLIS, TICK_MILLIS);
  }

  private void tick() {
    long before = now;
    now = Math.max(now, processingTimeService.getCurrentProcessingTime());
    if (now / 1000 > before / 1000) {
      output.emitWatermark(new Watermark(now - 1));
    }
  }

  @Override
  public void processElement(StreamRecord<Event> element) {
    element.getValue().dateTime = now;
    output.collect(element);
  }

  @Override
  public void processWatermark(Watermark watermark) {
    if (watermark.getTimestamp() == Long.MAX_VALUE) {
      output.emitWatermark(watermark);
    }
  }
}
