package reprise.peers.flink;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.roaringbitmap.RoaringBitmap;

/** A set of ids below 2³¹. As in our agg.IntSet, the first few need no roaring bitmap, and nor do recent repeats. */
final class IdSet {
  private static final int FEW = 64, FIRST_ROOM = 4, UNION_FROM = 512, RECENT_WORDS = 64;

  private int[] few;
  private RoaringBitmap bitmap;
  private int size, repeats;
  private long[] recent;

  int size() {
    return size;
  }

  void add(long id) {
    int n = Math.toIntExact(id);
    if (bitmap != null) {
      addToBitmap(n);
      return;
    }
    for (int i = 0; i < size; i++) {
      if (few[i] == n) {
        return;
      }
    }
    if (size == FEW) {
      bitmap = RoaringBitmap.bitmapOf(few);
      bitmap.add(n);
      few = null;
    } else {
      if (size == 0) {
        few = new int[FIRST_ROOM];
      } else if (size == few.length) {
        few = Arrays.copyOf(few, Math.min(2 * size, FEW));
      }
      few[size] = n;
    }
    size++;
  }

  private void addToBitmap(int n) {
    if (recent != null) {
      long upper = n >>> 5, bit = 1L << (n & 31);
      int at = (int) upper & RECENT_WORDS - 1;
      if (recent[at] >>> 32 != upper) {
        recent[at] = upper << 32;
      } else if ((recent[at] & bit) != 0) {
        return;
      }
      recent[at] |= bit;
    }
    if (bitmap.checkedAdd(n)) {
      size++;
    } else if (recent == null && ++repeats > RECENT_WORDS && repeats > size / 2) {
      recent = new long[RECENT_WORDS];
    }
  }

  void merge(IdSet other) {
    if (other.bitmap == null) {
      for (int i = 0; i < other.size; i++) {
        add(other.few[i]);
      }
    } else if (size == 0) {
      bitmap = other.bitmap.clone();
      size = other.size;
    } else if (bitmap == null || other.size < UNION_FROM) {
      other.bitmap.forEach((int n) -> add(n));
    } else {
      bitmap.or(other.bitmap);
      size = bitmap.getCardinality();
    }
  }

  void write(DataOutputView out) throws IOException {
    out.writeInt(size);
    if (bitmap != null) {
      // Through a buffer, the bitmap writes its arrays whole.
      ByteBuffer bytes = ByteBuffer.allocate(bitmap.serializedSizeInBytes()).order(ByteOrder.LITTLE_ENDIAN);
      bitmap.serialize(bytes);
      out.writeInt(bytes.capacity());
      out.write(bytes.array());
      return;
    }
    for (int i = 0; i < size; i++) {
      out.writeInt(few[i]);
    }
  }

  void read(DataInputView in) throws IOException {
    size = in.readInt();
    if (size > FEW) {
      byte[] bytes = new byte[in.readInt()];
      in.readFully(bytes);
      bitmap = new RoaringBitmap();
      bitmap.deserialize(ByteBuffer.wrap(bytes));
    } else if (size > 0) {
      few = new int[size];
      for (int i = 0; i < size; i++) {
        few[i] = in.readInt();
      }
    }
  }
}
