package reprise.peers.sql;

import java.util.HashMap;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/** Plain loops and a map, in place of regular expressions, splitting and a lookup join. */
public final class Functions {
  private Functions() {}

  static void register(TableEnvironment tables) {
    tables.createTemporarySystemFunction("side_value", new SideValue());
    tables.createTemporarySystemFunction("count_c", new CountC());
    tables.createTemporarySystemFunction("channel_id", new ChannelId());
    tables.createTemporarySystemFunction("url_piece", new UrlPiece());
  }

  public static final class SideValue extends ScalarFunction {
    private final HashMap<Long, String> side = new HashMap<>();

    public SideValue() {
      for (long key = 0; key < 10_000; key++) {
        side.put(key, Long.toString(key));
      }
    }

    public String eval(Long key) {
      return side.get(key);
    }
  }

  public static final class CountC extends ScalarFunction {
    public long eval(String text) {
      long count = 0;
      for (int at = text.indexOf('c'); at >= 0; at = text.indexOf('c', at + 1)) {
        count++;
      }
      return count;
    }
  }

  public static final class ChannelId extends ScalarFunction {
    private static final String PREFIX = "channel_id=";

    public String eval(String url) {
      for (int start = 0; start <= url.length(); start = end(url, '&', start) + 1) {
        if (url.startsWith(PREFIX, start)) {
          return url.substring(start + PREFIX.length(), end(url, '&', start));
        }
      }
      return null;
    }
  }

  public static final class UrlPiece extends ScalarFunction {
    public String eval(String url, Integer piece) {
      int start = 0;
      for (int skipped = 0; skipped < piece; skipped++) {
        start = end(url, '/', start) + 1;
      }
      return start <= url.length() ? url.substring(start, end(url, '/', start)) : null;
    }
  }

  private static int end(String text, char separator, int start) {
    int end = text.indexOf(separator, start);
    return end < 0 ? text.length() : end;
  }
}
