package reprise.peers.cluster;

import java.io.IOException;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import reprise.peers.live.Order;
import reprise.peers.live.Probe;

/** Sends each row to the harness at once, without waiting for a checkpoint. */
final class ProbeSink extends AbstractStreamOperator<Void> implements OneInputStreamOperator<String, Void> {
  private final Order order;
  private transient Probe probe;

  ProbeSink(Order order) {
    this.order = order;
  }

  @Override
  public void open() throws IOException {
    probe = new Probe(order, getRuntimeContext().getTaskInfo().getIndexOfThisSubtask());
  }

  @Override
  public void processElement(StreamRecord<String> row) {
    probe.send(row.getValue());
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    probe.checkpointCompleted();
  }

  @Override
  public void close() throws Exception {
    if (probe != null) {
      probe.close();
    }
    super.close();
  }
}
