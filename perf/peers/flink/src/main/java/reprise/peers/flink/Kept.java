package reprise.peers.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/** The events that a step keeps for one key. A list is made only when it gets its first. */
final class Kept {
  List<Person> persons = List.of();
  List<Auction> auctions = List.of();
  List<Bid> bids = List.of();

  void add(Event event) {
    if (event instanceof Bid b) {
      bids = with(bids, b);
    } else if (event instanceof Auction a) {
      auctions = with(auctions, a);
    } else {
      persons = with(persons, (Person) event);
    }
  }

  private static <E> List<E> with(List<E> list, E event) {
    List<E> longer = list.isEmpty() ? new ArrayList<>(4) : list;
    longer.add(event);
    return longer;
  }

  private static <E> List<E> copyOf(List<E> list) {
    return list.isEmpty() ? List.of() : new ArrayList<>(list);
  }

  static Codec<Kept> codec(int fields) {
    EventCodec events = new EventCodec(fields);
    return new Codec<>() {
      @Override
      public Kept copy(Kept from) {
        Kept kept = new Kept();
        kept.persons = copyOf(from.persons);
        kept.auctions = copyOf(from.auctions);
        kept.bids = copyOf(from.bids);
        return kept;
      }

      @Override
      public void serialize(Kept kept, DataOutputView out) throws IOException {
        events.writeAll(kept.persons, out);
        events.writeAll(kept.auctions, out);
        events.writeAll(kept.bids, out);
      }

      @Override
      public Kept deserialize(DataInputView in) throws IOException {
        Kept kept = new Kept();
        kept.persons = events.readAll(Person.class, in);
        kept.auctions = events.readAll(Auction.class, in);
        kept.bids = events.readAll(Bid.class, in);
        return kept;
      }
    };
  }
}
