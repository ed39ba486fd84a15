package reprise.peers.kstreams;

import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.live.Driver;
import reprise.peers.live.Json;
import reprise.peers.live.Order;

/**
 * Kafka Streams, exactly-once, at its default commit interval. Each query is one processor: the DSL
 * would repartition, and every topic on the way costs another commit.
 */
public final class Main implements Driver {
  private KafkaStreams streams;

  public static void main(String[] args) {
    Driver.serve(Main::new);
  }

  @Override
  public void start(Order order) {
    Properties settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, order.output());
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, order.broker());
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, Path.of(System.getProperty("java.io.tmpdir"), "state").toString());
    // A commit waits for the poll before it, which by default lasts as long as the interval.
    settings.put(StreamsConfig.POLL_MS_CONFIG, 10);
    // Output is then at the broker before the commit, which has that much less to flush.
    settings.put(StreamsConfig.producerPrefix("linger.ms"), 5);
    // The broker can put off a transaction that follows closely on the last.
    settings.put(StreamsConfig.producerPrefix("retry.backoff.ms"), 5);
    streams = new KafkaStreams(topology(order), settings);
    streams.setUncaughtExceptionHandler(failure -> {
      Driver.fail(failure);
      return null;
    });
    streams.start();
  }

  @Override
  public void stop() {
    streams.close();
  }

  private static Topology topology(Order order) {
    Topology topology = new Topology()
        .addSource("events", Serdes.Void().deserializer(), (topic, text) -> Json.event(text), order.input());
    switch (order.query()) {
      case "q1" -> topology.addProcessor("query", Euros::new, "events");
      case "q5" -> topology.addProcessor("query", HotAuctions::new, "events")
          .addStateStore(store(HotAuctions.BIDS, Serdes.Long()), "query");
      case "q8" -> {
        topology.addProcessor("query", NewSellers::new, "events");
        for (String name : List.of(NewSellers.PERSONS, NewSellers.SELLERS)) {
          topology.addStateStore(store(name, Serdes.String()), "query");
        }
      }
      default -> throw new IllegalArgumentException("there is no topology for " + order.query());
    }
    return topology.addSink("rows", order.output(), Serdes.Void().serializer(), new StringSerializer(), "query");
  }

  /** The cache spares the changelog all but a key's last value in each commit. */
  private static <V> StoreBuilder<?> store(String name, Serde<V> values) {
    return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.Long(), values).withCachingEnabled();
  }

  private static final class Euros extends ContextualProcessor<Void, Event, Void, String> {
    @Override
    public void process(Record<Void, Event> record) {
      if (record.value() instanceof Bid bid) {
        context().forward(record.withValue(Json.q1(bid.auction, bid.bidder, bid.price * 908, bid.dateTime, bid.extra)));
      }
    }
  }
}
