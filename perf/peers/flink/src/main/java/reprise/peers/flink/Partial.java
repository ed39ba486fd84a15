package reprise.peers.flink;

import java.io.IOException;
import java.io.Serializable;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.util.Collector;

/** The aggregate of some records of type T with one key. A is the subclass itself. */
abstract class Partial<T, A extends Partial<T, A>> {
  Key key;
  /** Set while {@link Revisions} owes a row for this key. */
  boolean changed;

  /** Only borrows the record. */
  abstract void add(T record);

  /** Leaves the other as it is, and shares nothing with it that can change. */
  abstract void merge(A other);

  abstract void write(DataOutputView out) throws IOException;

  abstract void read(Kind<A> kind, DataInputView in) throws IOException;

  /** Returns the watermark that must not pass this aggregate on its way. */
  long due() {
    return Long.MAX_VALUE;
  }

  interface Factory<A> extends Serializable {
    A create();
  }

  /** Makes rows of an aggregate. */
  interface Result<A> extends Serializable {
    void emit(A aggregate, Collector<Row> out);
  }

  /** Makes, copies and serializes the aggregates of one class. */
  static final class Kind<A extends Partial<?, A>> extends Codec<A> {
    final EventCodec events = new EventCodec(EventCodec.ALL);
    private final Class<A> type;
    private final Factory<A> factory;

    Kind(Class<A> type, Factory<A> factory) {
      this.type = type;
      this.factory = factory;
    }

    TypeInformation<A> type() {
      return new CodecType<>(type, this);
    }

    A create(Key key) {
      A aggregate = factory.create();
      aggregate.key = key;
      return aggregate;
    }

    @Override
    public A copy(A from) {
      A copy = create(from.key);
      copy.changed = from.changed;
      copy.merge(from);
      return copy;
    }

    @Override
    public void serialize(A aggregate, DataOutputView out) throws IOException {
      aggregate.key.write(out);
      out.writeBoolean(aggregate.changed);
      aggregate.write(out);
    }

    @Override
    public A deserialize(DataInputView in) throws IOException {
      A aggregate = create(Key.read(this, in));
      aggregate.changed = in.readBoolean();
      aggregate.read(this, in);
      return aggregate;
    }
  }
}
