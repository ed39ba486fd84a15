package reprise.peers.flink;

import java.io.IOException;
import java.util.Objects;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** What an aggregate groups by: an id, a period such as a day or a window's end, and perhaps a text. */
final class Key {
  static final Codec<Key> CODEC = new Codec<>() {
    @Override
    public Key copy(Key from) {
      return from;
    }

    @Override
    public void serialize(Key key, DataOutputView out) throws IOException {
      key.write(out);
    }

    @Override
    public Key deserialize(DataInputView in) throws IOException {
      return read(this, in);
    }
  };

  long id, period;
  String text;

  /** Returns true, so that a {@link Combiner.Grouping} can end with it. */
  boolean set(long id, long period) {
    this.id = id;
    this.period = period;
    return true;
  }

  Key copy() {
    Key key = new Key();
    key.set(id, period);
    key.text = text;
    return key;
  }

  void write(DataOutputView out) throws IOException {
    out.writeLong(id);
    out.writeLong(period);
    out.writeBoolean(text != null);
    if (text != null) {
      Codec.writeText(text, out);
    }
  }

  static Key read(Codec<?> codec, DataInputView in) throws IOException {
    Key key = new Key();
    key.set(in.readLong(), in.readLong());
    key.text = in.readBoolean() ? codec.readText(in) : null;
    return key;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Key that && id == that.id && period == that.period && Objects.equals(text, that.text);
  }

  @Override
  public int hashCode() {
    return Long.hashCode(id + period * 0x9E3779B97F4A7C15L) + Objects.hashCode(text);
  }
}
