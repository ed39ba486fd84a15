package reprise.peers;

/** Passes over the first events, which perf/compare_generator.go makes too. */
public final class GeneratorCheck {
  /** Keeps the compiler from leaving out fields that nothing reads. */
  public static Event last;

  private GeneratorCheck() {}

  /** Does nothing but generate, to show what that costs. */
  public static void generate(long events) {
    Generator generator = new Generator(0, Generator.DEFAULT_RATE);
    for (long position = 0; position < events; position++) {
      last = generator.event(position);
    }
  }

  public static long digest(long events) {
    Generator generator = new Generator(0, Generator.DEFAULT_RATE);
    long sum = 0;
    for (long position = 0; position < events; position++) {
      Event e = generator.event(position);
      if (e instanceof Bid b) {
        sum = mix(mix(sum, b.auction, b.bidder, b.price, b.dateTime), b.channel, b.url, b.extra);
      } else if (e instanceof Auction a) {
        sum = mix(sum, a.id, a.initialBid, a.reserve, a.dateTime, a.expires, a.seller, a.category);
        sum = mix(sum, a.itemName, a.description, a.extra);
      } else if (e instanceof Person p) {
        sum = mix(mix(sum, p.id, p.dateTime), p.name, p.emailAddress, p.creditCard, p.city, p.state, p.extra);
      }
    }
    return sum;
  }

  private static long mix(long sum, long... numbers) {
    for (long number : numbers) {
      sum = sum * 1_000_003 + number;
    }
    return sum;
  }

  private static long mix(long sum, String... texts) {
    for (String text : texts) {
      for (int i = 0; i < text.length(); i++) {
        sum = sum * 1_000_003 + text.charAt(i);
      }
      sum = mix(sum, text.length());
    }
    return sum;
  }
}
