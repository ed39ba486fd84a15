package reprise.peers.flink;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.OutputFileConfig;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import reprise.peers.Event;

/** Reads events from JSON Lines and writes rows to them, exactly once, with Flink's file connector. */
final class JsonFiles {
  private JsonFiles() {}

  /** The folder must hold one file for each task. */
  static DataStream<Event> read(StreamExecutionEnvironment env, String dir) {
    FileSource<Event> source = FileSource.forRecordStreamFormat(new EventFormat(env.getParallelism()), Path.fromLocalFile(new File(dir))).build();
    return env.fromSource(source, WatermarkStrategy.forGenerator(context -> new Watermarks()), "events");
  }

  static void write(DataStream<Row> rows, String dir) {
    BulkWriter.Factory<Row> writers = RowWriter::new;
    FileSink<Row> sink = FileSink.forBulkFormat(Path.fromLocalFile(new File(dir)), writers)
        .withBucketAssigner(new BasePathBucketAssigner<>())
        .withOutputFileConfig(OutputFileConfig.builder().withPartSuffix(".jsonl").build())
        .build();
    rows.transform("count", Row.TYPE, new Meter()).sinkTo(sink);
  }

  /** Makes the watermarks that {@link EventSource} does. */
  private static final class Watermarks implements WatermarkGenerator<Event> {
    private long watermark;

    @Override
    public void onEvent(Event event, long timestamp, WatermarkOutput output) {
      long behind = event.dateTime - EventSource.WATERMARK_LAG - 1;
      if (behind >= watermark + EventSource.WATERMARK_STEP) {
        output.emitWatermark(new Watermark(watermark = behind));
      }
    }

    @Override
    public void onPeriodicEmit(WatermarkOutput output) {}
  }

  /** A bulk format keeps one generator and its buffer for a whole file. A row format would flush each row. */
  private static final class RowWriter implements BulkWriter<Row> {
    private static final JsonFactory JSON = new JsonFactory().setRootValueSeparator(null);
    private static final int BUFFER_BYTES = 1 << 18;

    private final JsonGenerator json;

    RowWriter(FSDataOutputStream file) throws IOException {
      json = JSON.createGenerator(new BufferedOutputStream(file, BUFFER_BYTES));
    }

    @Override
    public void addElement(Row row) throws IOException {
      row.write(json);
    }

    @Override
    public void flush() throws IOException {
      json.flush();
    }

    @Override
    public void finish() throws IOException {
      flush();
    }
  }

  /** Tells the harness what the sink does. It is chained to the sink, and so closes after the last commit. */
  private static final class Meter extends AbstractStreamOperator<Row> implements OneInputStreamOperator<Row, Row> {
    private long rows;

    @Override
    public void open() {
      System.out.println("sink " + getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks());
    }

    @Override
    public void processElement(StreamRecord<Row> element) {
      rows++;
      output.collect(element);
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) {
      if (getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() == 0 && TaskManager.go.isDone()) {
        System.out.println("checkpoint");
      }
    }

    @Override
    public void close() throws Exception {
      super.close();
      System.out.println("done " + rows);
    }
  }
}
