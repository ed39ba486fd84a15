package reprise.peers.kstreams;

import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.KeyValueStore;
import reprise.peers.Auction;
import reprise.peers.Event;
import reprise.peers.Person;
import reprise.peers.live.Json;
import reprise.peers.live.Order;

/** Nexmark's q8. */
final class NewSellers extends Windowed {
  static final String PERSONS = "persons", SELLERS = "sellers";

  private KeyValueStore<Long, String> persons, sellers;

  NewSellers() {
    super(Order.WINDOW_MILLIS);
  }

  @Override
  public void init(ProcessorContext<Void, String> context) {
    super.init(context);
    persons = context.getStateStore(PERSONS);
    sellers = context.getStateStore(SELLERS);
  }

  @Override
  void add(long window, Event event) {
    if (event instanceof Person person) {
      persons.put(key(window, person.id), person.name);
    } else if (event instanceof Auction auction) {
      sellers.put(key(window, auction.seller), "");
    }
  }

  @Override
  void closeSlice(long window) {
    for (KeyValue<Long, String> person : entries(persons, window, window)) {
      if (sellers.get(person.key) != null) {
        emit(Json.q8(id(person.key), person.value, window * Order.WINDOW_MILLIS));
      }
    }
    drop(persons, window);
    drop(sellers, window);
  }
}
