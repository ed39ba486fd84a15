package reprise.peers.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Counts rows, and tells the harness when it has the last. Given a folder, it also writes them there. */
public final class RowSink extends AbstractStreamOperator<Void> implements OneInputStreamOperator<Row, Void> {
  private final String dir;
  private transient JsonGenerator json;
  private long rows;

  public RowSink(String dir) {
    this.dir = dir;
  }

  @Override
  public void open() throws IOException {
    if (!dir.isEmpty()) {
      Path file = Path.of(dir, subtask() + ".jsonl");
      json = new JsonFactory().setRootValueSeparator(null).createGenerator(Files.newOutputStream(file));
    }
    System.out.println("sink " + getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks());
  }

  private int subtask() {
    return getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
  }

  @Override
  public void processElement(StreamRecord<Row> element) throws IOException {
    rows++;
    if (json != null) {
      element.getValue().write(json);
    }
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    if (subtask() == 0 && TaskManager.go.isDone()) {
      System.out.println("checkpoint");
    }
  }

  @Override
  public void finish() throws IOException {
    if (json != null) {
      json.close();
    }
    System.out.println("done " + rows);
  }
}
