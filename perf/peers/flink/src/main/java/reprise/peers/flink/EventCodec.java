package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/** Writes only those fields of an event that a query needs. */
public final class EventCodec extends Codec<Event> {
  /** Groups of fields, to be or-ed together. */
  public static final int HOME = 1, PERSON_REST = 2, AUCTION = 4, BID_EXTRA = 8, BID_LINK = 16,
      BIDDER = 32, BID_AUCTION = 64, TERMS = 128, ALL = 255;

  /** Threads may share this for writing, which needs no scratch space. */
  static final EventCodec WRITER = new EventCodec(ALL);

  private static final int PERSON_TAG = 0, AUCTION_TAG = 1, BID_TAG = 2;

  private final int fields;

  EventCodec(int fields) {
    this.fields = fields;
  }

  public static TypeInformation<Event> type(int fields) {
    return new CodecType<>(Event.class, new EventCodec(fields));
  }

  /** An event never changes once it has been deserialized, and only such events go into state. */
  @Override
  public Event copy(Event from) {
    return from;
  }

  @Override
  public void serialize(Event event, DataOutputView out) throws IOException {
    if (event instanceof Bid b) {
      out.writeByte(BID_TAG);
      write(BID_AUCTION, b.auction, out);
      write(BIDDER, b.bidder, out);
      out.writeLong(b.price);
      write(BID_LINK, b.channel, out);
      write(BID_LINK, b.url, out);
      write(BID_EXTRA, b.extra, out);
    } else if (event instanceof Auction a) {
      out.writeByte(AUCTION_TAG);
      out.writeLong(a.id);
      write(AUCTION, a.initialBid, out);
      write(AUCTION, a.reserve, out);
      write(TERMS, a.expires, out);
      out.writeLong(a.seller);
      write(TERMS, a.category, out);
      write(AUCTION, a.itemName, out);
      write(AUCTION, a.description, out);
      write(AUCTION, a.extra, out);
    } else {
      Person p = (Person) event;
      out.writeByte(PERSON_TAG);
      out.writeLong(p.id);
      write(HOME, p.name, out);
      write(HOME, p.city, out);
      write(HOME, p.state, out);
      write(PERSON_REST, p.emailAddress, out);
      write(PERSON_REST, p.creditCard, out);
      write(PERSON_REST, p.extra, out);
    }
    out.writeLong(event.dateTime);
  }

  @Override
  public Event deserialize(DataInputView in) throws IOException {
    int tag = in.readByte();
    Event event = tag == BID_TAG ? readBid(in) : tag == AUCTION_TAG ? readAuction(in) : readPerson(in);
    event.dateTime = in.readLong();
    return event;
  }

  private Bid readBid(DataInputView in) throws IOException {
    Bid b = new Bid();
    b.auction = readLong(BID_AUCTION, in);
    b.bidder = readLong(BIDDER, in);
    b.price = in.readLong();
    b.channel = read(BID_LINK, in);
    b.url = read(BID_LINK, in);
    b.extra = read(BID_EXTRA, in);
    return b;
  }

  private Auction readAuction(DataInputView in) throws IOException {
    Auction a = new Auction();
    a.id = in.readLong();
    a.initialBid = readLong(AUCTION, in);
    a.reserve = readLong(AUCTION, in);
    a.expires = readLong(TERMS, in);
    a.seller = in.readLong();
    a.category = readLong(TERMS, in);
    a.itemName = read(AUCTION, in);
    a.description = read(AUCTION, in);
    a.extra = read(AUCTION, in);
    return a;
  }

  private Person readPerson(DataInputView in) throws IOException {
    Person p = new Person();
    p.id = in.readLong();
    p.name = read(HOME, in);
    p.city = read(HOME, in);
    p.state = read(HOME, in);
    p.emailAddress = read(PERSON_REST, in);
    p.creditCard = read(PERSON_REST, in);
    p.extra = read(PERSON_REST, in);
    return p;
  }

  private void write(int group, String text, DataOutputView out) throws IOException {
    if ((fields & group) != 0) {
      writeText(text, out);
    }
  }

  private void write(int group, long number, DataOutputView out) throws IOException {
    if ((fields & group) != 0) {
      out.writeLong(number);
    }
  }

  private long readLong(int group, DataInputView in) throws IOException {
    return (fields & group) != 0 ? in.readLong() : 0;
  }

  private String read(int group, DataInputView in) throws IOException {
    return (fields & group) != 0 ? readText(in) : "";
  }

  <E extends Event> void writeAll(List<E> events, DataOutputView out) throws IOException {
    out.writeInt(events.size());
    for (int i = 0; i < events.size(); i++) {
      serialize(events.get(i), out);
    }
  }

  <E extends Event> ArrayList<E> readAll(Class<E> type, DataInputView in) throws IOException {
    int size = in.readInt();
    ArrayList<E> events = size == 0 ? new ArrayList<>() : new ArrayList<>(size);
    for (int i = 0; i < size; i++) {
      events.add(type.cast(deserialize(in)));
    }
    return events;
  }

  /** For keeping one of the source's bids, which it reuses. */
  static Bid copyOf(Bid from) {
    Bid b = new Bid();
    b.auction = from.auction;
    b.bidder = from.bidder;
    b.price = from.price;
    b.channel = from.channel;
    b.url = from.url;
    b.dateTime = from.dateTime;
    b.extra = from.extra;
    return b;
  }
}
