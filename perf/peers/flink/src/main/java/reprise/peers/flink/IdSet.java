package reprise.peers.flink;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.roaringbitmap.RoaringBitmap;

/** A set of ids below 2³¹. As in our agg.IntSet, the first few need no roaring bitmap, and nor do the highest. */
final class IdSet {
  private static final int FEW = 64, FIRST_ROOM = 4, UNION_FROM = 512, TOP_BLOCKS = 512, FEW_WORDS = 16, LAST_FEW = 8;

  private int[] few;
  /** Each word has the number of a block of 32 ids, above a bit for each. They rise, from the block floor on. */
  private long[] top;
  private RoaringBitmap bitmap;
  private int size, words, floor;

  int size() {
    return size;
  }

  private static long wordOf(int n) {
    return (long) (n >>> 5) << 32 | 1L << (n & 31);
  }

  private static int block(long word) {
    return (int) (word >>> 32);
  }

  void add(long id) {
    int n = Math.toIntExact(id);
    if (top == null) {
      addToFew(n);
      return;
    }
    // If no block between is missing, the distance from the highest tells the place.
    int at = words == 0 ? -1 : words - 1 + (n >>> 5) - block(top[words - 1]);
    if (at >= 0 && at < words && block(top[at]) == n >>> 5) {
      size += (int) (~top[at] >>> (n & 31) & 1);
      top[at] |= 1L << (n & 31);
    } else {
      addWord(wordOf(n));
    }
  }

  private void addToFew(int n) {
    for (int i = 0; i < size; i++) {
      if (few[i] == n) {
        return;
      }
    }
    if (size == FEW) {
      outgrowFew();
      addWord(wordOf(n));
      return;
    }
    if (size == 0) {
      few = new int[FIRST_ROOM];
    } else if (size == few.length) {
      few = Arrays.copyOf(few, Math.min(2 * size, FEW));
    }
    few[size++] = n;
  }

  private void outgrowFew() {
    int count = size;
    top = new long[FEW_WORDS];
    bitmap = new RoaringBitmap();
    size = 0;
    for (int i = 0; i < count; i++) {
      addWord(wordOf(few[i]));
    }
    few = null;
  }

  private void addWord(long word) {
    int block = block(word);
    if (block < floor) {
      for (int rest = (int) word; rest != 0; rest &= rest - 1) {
        size += bitmap.checkedAdd(block * 32 + Integer.numberOfTrailingZeros(rest)) ? 1 : 0;
      }
      return;
    }
    int at = placeOf(block);
    if (at < words && block(top[at]) == block) {
      size += Integer.bitCount((int) (word & ~top[at]));
      top[at] |= word;
      return;
    }
    if (words == top.length) {
      top = Arrays.copyOf(top, 2 * words);
    }
    System.arraycopy(top, at, top, at + 1, words++ - at);
    top[at] = word;
    size += Integer.bitCount((int) word);
    int highest = block(top[words - 1]);
    if (words >= FEW_WORDS && block(top[words / 2]) + TOP_BLOCKS < highest) {
      sink(placeOf(highest - TOP_BLOCKS));
    }
  }

  /** Returns how many words are below a block. */
  private int placeOf(int block) {
    int at = words;
    if (at > LAST_FEW && block(top[at - LAST_FEW]) >= block) {
      return ~Arrays.binarySearch(top, 0, words, (long) block << 32); // No word is without an id.
    }
    while (at > 0 && block(top[at - 1]) >= block) {
      at--;
    }
    return at;
  }

  /** Moves the lowest words to the bitmap. */
  private void sink(int count) {
    int[] ids = new int[Math.min(256, 32 * count)];
    int held = 0;
    for (int i = 0; i < count; i++) {
      if (held + 32 > ids.length) {
        bitmap.addN(ids, 0, held);
        held = 0;
      }
      floor = block(top[i]) + 1;
      for (int rest = (int) top[i]; rest != 0; rest &= rest - 1) {
        ids[held++] = block(top[i]) * 32 + Integer.numberOfTrailingZeros(rest);
      }
    }
    bitmap.addN(ids, 0, held);
    System.arraycopy(top, count, top, 0, words -= count);
  }

  void merge(IdSet other) {
    if (other.top == null) {
      for (int i = 0; i < other.size; i++) {
        add(other.few[i]);
      }
      return;
    }
    if (top == null) {
      outgrowFew();
    }
    if (other.bitmap.getCardinality() >= UNION_FROM) {
      sink(placeOf(other.floor));
      bitmap.or(other.bitmap);
      floor = Math.max(floor, other.floor);
      size = bitmap.getCardinality();
      for (int i = 0; i < words; i++) {
        size += Integer.bitCount((int) top[i]);
      }
    } else {
      other.bitmap.forEach((int n) -> addWord(wordOf(n)));
    }
    for (int i = 0; i < other.words; i++) {
      addWord(other.top[i]);
    }
  }

  void write(DataOutputView out) throws IOException {
    out.writeInt(size);
    if (top == null) {
      for (int i = 0; i < size; i++) {
        out.writeInt(few[i]);
      }
      return;
    }
    // Through a buffer, the arrays are written whole.
    ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES * words + bitmap.serializedSizeInBytes()).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asLongBuffer().put(top, 0, words);
    bitmap.serialize(bytes.position(Long.BYTES * words));
    out.writeInt(words);
    out.writeInt(floor);
    out.writeInt(bytes.capacity());
    out.write(bytes.array());
  }

  void read(DataInputView in) throws IOException {
    size = in.readInt();
    if (size > FEW) {
      words = in.readInt();
      floor = in.readInt();
      ByteBuffer bytes = ByteBuffer.allocate(in.readInt()).order(ByteOrder.LITTLE_ENDIAN);
      in.readFully(bytes.array());
      top = new long[Math.max(words, FEW_WORDS)];
      bytes.asLongBuffer().get(top, 0, words);
      bitmap = new RoaringBitmap();
      bitmap.deserialize(bytes.position(Long.BYTES * words));
    } else if (size > 0) {
      few = new int[size];
      for (int i = 0; i < size; i++) {
        few[i] = in.readInt();
      }
    }
  }
}
