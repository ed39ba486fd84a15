package reprise.peers;

import java.util.Arrays;
import java.util.stream.Stream;

/** The text that events are made of: a port of internal/nexgen/material.go. Threads may share it. */
final class Material {
  private static final int NAMED_CHANNELS = 4, NUMBERED_CHANNELS = 10_000, PRICE_BITS = 9;
  private static final int TEXT_BYTES = 32 << 10, VARIETY = 4096;
  private static final String LETTERS = "abcdefghijklmnopqrstuvwxyz";

  final String[] cities =
      "Phoenix,Los Angeles,San Francisco,Boise,Portland,Bend,Redmond,Seattle,Kent,Cheyenne".split(",");
  final String[] states = "AZ CA ID OR WA WY".split(" ");
  final String[] names =
      words("Peter Paul Luke John Saul Vicky Kate Julie Sarah Deiter Walter")
          .flatMap(first -> words("Shultz Abrams Spencer White Bartels Walton Smith Jones Noris").map(last -> first + " " + last))
          .toArray(String[]::new);
  final String[] emails = new String[VARIETY], cards = new String[VARIETY];
  /** These spare a look at strings that are seldom in the caches. */
  final byte[] emailLengths = new byte[VARIETY];
  static final int CARD_LENGTH = 19;
  final String[] channels =
      Arrays.copyOf(new String[] {"Google", "Facebook", "Baidu", "Apple"}, NAMED_CHANNELS + NUMBERED_CHANNELS);
  final String[] urls = new String[channels.length];

  private final String prose, filler;
  private final double[] priceFactors = new double[3 << PRICE_BITS];

  Material(long seed) {
    Wyrand r = new Wyrand();
    r.seed(seed, -1);
    prose = r.spell(LETTERS.repeat(6) + " ".repeat(13), TEXT_BYTES);
    filler = r.spell(LETTERS + "HIJKLMNOPQRSTUVWXYZ[\\]^_`", TEXT_BYTES);
    for (int i = 0; i < VARIETY; i++) {
      String d = r.spell("0123456789", 16);
      cards[i] = String.join(" ", d.substring(0, 4), d.substring(4, 8), d.substring(8, 12), d.substring(12));
      emails[i] = text(r, 7) + "@" + text(r, 5) + ".com";
      emailLengths[i] = (byte) emails[i].length();
    }
    for (int i = 0; i < channels.length; i++) {
      urls[i] = "https://www.nexmark.com/" + dir(r) + "/" + dir(r) + "/" + dir(r) + "/item.htm?query=1";
      int number = i - NAMED_CHANNELS;
      if (number >= 0) {
        channels[i] = "channel-" + number;
        urls[i] += r.below(10) > 0 ? "&channel_id=" + Math.abs(Integer.reverse(number)) : "";
      }
    }
    Arrays.fill(priceFactors, 1);
    double root = 1e6;
    for (int i = 0; i < 3; i++) {
      for (int bit = PRICE_BITS - 1; bit >= 0; bit--) {
        root = Math.sqrt(root);
        for (int digit = 0; digit < 1 << PRICE_BITS; digit++) {
          priceFactors[i << PRICE_BITS | digit] *= (digit >> bit & 1) == 1 ? root : 1;
        }
      }
    }
    for (int digit = 0; digit < 1 << PRICE_BITS; digit++) {
      priceFactors[digit] *= 100;
    }
  }

  private static Stream<String> words(String text) {
    return Stream.of(text.split(" "));
  }

  private String dir(Wyrand r) {
    return r.cut(prose, 3 + r.below(2)).replace(' ', '_');
  }

  /** Returns an index of channels and urls. */
  int channel(Wyrand r) {
    int i = r.below(2 * NUMBERED_CHANNELS);
    return (int) Wyrand.either(i, NUMBERED_CHANNELS, NAMED_CHANNELS + i, i & NAMED_CHANNELS - 1);
  }

  long price(Wyrand r) {
    int u = (int) r.next();
    return (long) (factor(0, u) * factor(1, u) * factor(2, u) + 0.5);
  }

  private double factor(int i, int u) {
    return priceFactors[i << PRICE_BITS | u >> i * PRICE_BITS & (1 << PRICE_BITS) - 1];
  }

  String text(Wyrand r, int limit) {
    return r.cut(prose, 3 + r.below(limit - 3)).trim();
  }

  String padding(Wyrand r, int nominal) {
    int spread = (nominal + 2) / 5;
    return r.cut(filler, nominal - spread + r.below(2 * spread));
  }
}
