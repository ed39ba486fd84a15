package reprise.peers.flink;

import java.io.IOException;
import java.io.Serializable;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.Locale;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.io.SerializedString;

/**
 * A query's result. Each step fills one row again and again, and the sink is chained to it. As on
 * our side, a price, day or minute stays a number until it is written out.
 */
public final class Row implements Serializable {
  /** Rows never cross the network, so Flink never uses this serializer. */
  public static final TypeInformation<Row> TYPE = Types.GENERIC(Row.class);

  private enum Kind { NUMBER, TEXT, EUROS, DAY, MINUTE, UPSERT }

  private final SerializedString[] names;
  private final Kind[] kinds;
  private final byte[] digits = new byte[24];
  private final long[] numbers;
  private final String[] texts;
  private int filled;

  /** Each column is a name, or name:kind with the kind text, euros, day, minute or upsert. */
  public Row(String columns) {
    String[] each = columns.split(" ");
    names = new SerializedString[each.length];
    kinds = new Kind[each.length];
    numbers = new long[each.length];
    texts = new String[each.length];
    for (int i = 0; i < each.length; i++) {
      String[] column = (each[i] + ":number").split(":");
      names[i] = new SerializedString(column[0]);
      kinds[i] = Kind.valueOf(column[1].toUpperCase(Locale.ROOT));
    }
  }

  public Row start() {
    filled = 0;
    return this;
  }

  public Row add(long number) {
    numbers[filled++] = number;
    return this;
  }

  public Row add(String text) {
    texts[filled++] = text;
    return this;
  }

  public long number(int column) {
    return numbers[column];
  }

  public String text(int column) {
    return texts[column];
  }

  void write(JsonGenerator json) throws IOException {
    json.writeStartObject();
    for (int i = 0; i < names.length; i++) {
      json.writeFieldName(names[i]);
      switch (kinds[i]) {
        case NUMBER -> json.writeNumber(numbers[i]);
        case TEXT -> json.writeString(texts[i]);
        case EUROS -> writeEuros(numbers[i], json);
        case DAY -> json.writeString(LocalDate.ofEpochDay(numbers[i]).toString());
        case MINUTE -> json.writeString(LocalTime.ofSecondOfDay(60 * numbers[i]).toString());
        case UPSERT -> json.writeString("upsert");
      }
    }
    json.writeEndObject();
    json.writeRaw('\n');
  }

  /** Spells the number from its last digit back, without allocating. */
  private void writeEuros(long thousandths, JsonGenerator json) throws IOException {
    int start = digits.length, point = digits.length - 4;
    for (long rest = Math.abs(thousandths); rest > 0 || start >= point; rest /= 10) {
      if (start == point + 1) {
        digits[--start] = '.';
      }
      digits[--start] = (byte) ('0' + rest % 10);
    }
    if (thousandths < 0) {
      digits[--start] = '-';
    }
    json.writeRawUTF8String(digits, start, digits.length - start);
  }

  static long day(long millis) {
    return millis / 86_400_000;
  }

  static long minute(long millis) {
    return millis / 60_000 % (24 * 60);
  }
}
