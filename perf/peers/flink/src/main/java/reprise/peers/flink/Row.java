package reprise.peers.flink;

import java.io.IOException;
import java.io.Serializable;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalTime;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;

/**
 * A query's result. Each step fills one row again and again, and the sink is chained to it. As on
 * our side, a price, day or minute stays a number until it is written out.
 */
public final class Row implements Serializable {
  /** Rows never cross the network, so Flink never uses this serializer. */
  public static final TypeInformation<Row> TYPE = Types.GENERIC(Row.class);

  private final String[] columns;
  private final long[] numbers;
  private final String[] texts;
  private int filled;

  /** Each column is a name, or name:kind with the kind text, euros, day, minute or upsert. */
  public Row(String columns) {
    this.columns = columns.split(" ");
    numbers = new long[this.columns.length];
    texts = new String[this.columns.length];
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
    for (int i = 0; i < columns.length; i++) {
      String[] column = (columns[i] + ":number").split(":");
      json.writeFieldName(column[0]);
      switch (column[1]) {
        case "number" -> json.writeNumber(numbers[i]);
        case "text" -> json.writeString(texts[i]);
        case "euros" -> json.writeString(BigDecimal.valueOf(numbers[i], 3).toPlainString());
        case "day" -> json.writeString(LocalDate.ofEpochDay(numbers[i]).toString());
        case "minute" -> json.writeString(LocalTime.ofSecondOfDay(60 * numbers[i]).toString());
        case "upsert" -> json.writeString("upsert");
        default -> throw new IllegalArgumentException("unknown kind of column: " + columns[i]);
      }
    }
    json.writeEndObject();
    json.writeRaw('\n');
  }

  static long day(long millis) {
    return millis / 86_400_000;
  }

  static long minute(long millis) {
    return millis / 60_000 % (24 * 60);
  }
}
