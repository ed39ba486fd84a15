package reprise.peers;

/**
 * Makes the events of internal/nexgen/generator.go, for its default seed and start. Each depends only
 * on its position. A generator belongs to one thread, and reuses the three objects that it returns.
 */
public final class Generator {
  public static final long START_MILLIS = 1_735_689_600_000L, DEFAULT_RATE = 10_000;

  private static final long SEED = 1, FIRST_ENTITY_ID = 1000;
  private static final int EVENTS_PER_ROUND = 50, AUCTIONS_PER_ROUND = 3;
  private static final Material MATERIAL = new Material(SEED);

  private final long firstId, rate;
  private final Wyrand random = new Wyrand();
  private final Person person = new Person();
  private final Auction auction = new Auction();
  private final Bid bid = new Bid();
  private final Crowd sellers = new Crowd(), bidders = new Crowd(), auctions = new Crowd();
  private long newestPerson = -1, newestAuction, next = -1, now, rest;

  /** The ids that an event can name. They are worked out once for each round. */
  private static final class Crowd {
    long oldest, hot;
    int size;

    void set(long firstId, long newest, long count, long hotOffset) {
      long first = Math.max(0, newest - count + 1);
      oldest = firstId + first;
      hot = firstId + newest / 100 * 100 + hotOffset;
      size = (int) (newest + 11 - first);
    }

    /** Takes the hot one unless one of so many lots is 0. */
    long pick(Wyrand random, int lots) {
      long other = oldest + random.below(size);
      return Wyrand.either(random.below(lots), 1, other, hot);
    }
  }

  /** The rate is the number of events in a second of event time. */
  public Generator(long firstId, long rate) {
    this.firstId = firstId;
    this.rate = rate;
  }

  public Event event(long position) {
    long id = firstId + position, place = id % EVENTS_PER_ROUND;
    random.seed(SEED, id);
    if (id / EVENTS_PER_ROUND != newestPerson) {
      newestPerson = id / EVENTS_PER_ROUND;
      sellers.set(FIRST_ENTITY_ID, newestPerson, 1000, 0);
      bidders.set(2 * FIRST_ENTITY_ID, newestPerson, 1000, 1);
      auctions.set(FIRST_ENTITY_ID, AUCTIONS_PER_ROUND * (newestPerson + 1) - 1, 101, 0);
    }
    newestAuction = AUCTIONS_PER_ROUND * newestPerson + Math.min(place, AUCTIONS_PER_ROUND) - 1;
    Event event = place > AUCTIONS_PER_ROUND ? bid() : place > 0 ? auction(position) : person();
    // An event that follows the last one seldom needs a division.
    if (position != next || (rest += 1000) >= rate) {
      now = millis(position);
      rest = 1000 * position % rate;
    }
    next = position + 1;
    event.dateTime = now;
    return event;
  }

  public long millis(long position) {
    return START_MILLIS + 1000 * position / rate;
  }

  private Person person() {
    Person p = person;
    p.id = FIRST_ENTITY_ID + newestPerson;
    p.name = random.pick(MATERIAL.names);
    int email = random.below(MATERIAL.emails.length);
    p.emailAddress = MATERIAL.emails[email];
    p.creditCard = random.pick(MATERIAL.cards);
    p.city = random.pick(MATERIAL.cities);
    p.state = random.pick(MATERIAL.states);
    int used = p.name.length() + MATERIAL.emailLengths[email] + Material.CARD_LENGTH + p.city.length() + p.state.length();
    p.extra = MATERIAL.padding(random, 192 - used);
    return p;
  }

  private Auction auction(long position) {
    long opens = millis(position), horizon = millis(position + 100 * EVENTS_PER_ROUND / AUCTIONS_PER_ROUND) - opens;
    Auction a = auction;
    a.id = FIRST_ENTITY_ID + newestAuction;
    a.expires = opens + random.between(1, Math.max(2 * horizon, 1));
    a.seller = sellers.pick(random, 4);
    a.category = random.between(10, 14);
    a.initialBid = MATERIAL.price(random);
    a.reserve = a.initialBid + MATERIAL.price(random);
    a.itemName = MATERIAL.text(random, 20);
    a.description = MATERIAL.text(random, 100);
    a.extra = MATERIAL.padding(random, 452 - a.itemName.length() - a.description.length());
    return a;
  }

  private Bid bid() {
    Bid b = bid;
    b.auction = auctions.pick(random, 2);
    b.bidder = bidders.pick(random, 4);
    b.price = MATERIAL.price(random);
    int channel = MATERIAL.channel(random);
    b.channel = MATERIAL.channels[channel];
    b.url = MATERIAL.urls[channel];
    b.extra = MATERIAL.padding(random, 68);
    return b;
  }
}
