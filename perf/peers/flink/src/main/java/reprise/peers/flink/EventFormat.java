package reprise.peers.flink;

import java.io.BufferedInputStream;
import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/**
 * Parses JSON Lines with one streaming parser for a whole file: there are no strings for lines, no
 * trees and no reflection. Like ours, it takes the keys in any order and decodes every field.
 */
final class EventFormat extends SimpleStreamFormat<Event> {
  private static final JsonFactory JSON = new JsonFactory();
  private static final int BUFFER_BYTES = 1 << 16;

  private final int tasks;

  EventFormat(int tasks) {
    this.tasks = tasks;
  }

  /** It waits for the harness to say go. The connector calls it on a thread of its own, so checkpoints go on. */
  @Override
  public Reader<Event> createReader(Configuration config, FSDataInputStream file) throws IOException {
    System.out.println("source " + tasks);
    TaskManager.go.join();
    JsonParser json = JSON.createParser(new BufferedInputStream(file, BUFFER_BYTES));
    return new Reader<>() {
      @Override
      public Event read() throws IOException {
        return json.nextToken() == null ? null : parse(json);
      }

      @Override
      public void close() throws IOException {
        json.close();
      }
    };
  }

  @Override
  public TypeInformation<Event> getProducedType() {
    return EventCodec.type(EventCodec.ALL);
  }

  private static Event parse(JsonParser json) throws IOException {
    // Nearly all events are bids, so the others are made only when one of their keys comes.
    Bid b = new Bid();
    Auction a = null;
    Person p = null;
    String type = "", extra = null;
    long id = 0, dateTime = 0;
    for (String key; (key = json.nextFieldName()) != null; ) {
      switch (key) {
        case "type" -> type = json.nextTextValue();
        case "dateTime" -> dateTime = json.nextLongValue(0);
        case "extra" -> extra = json.nextTextValue();
        case "auction" -> b.auction = json.nextLongValue(0);
        case "bidder" -> b.bidder = json.nextLongValue(0);
        case "price" -> b.price = json.nextLongValue(0);
        case "channel" -> b.channel = json.nextTextValue();
        case "url" -> b.url = json.nextTextValue();
        case "id" -> id = json.nextLongValue(0);
        case "name", "emailAddress", "creditCard", "city", "state" -> p = parseField(key, json, p == null ? new Person() : p);
        default -> a = parseField(key, json, a == null ? new Auction() : a);
      }
    }
    Event event;
    if (type.equals("bid")) {
      event = b;
    } else if (type.equals("auction") && a != null) {
      a.id = id;
      event = a;
    } else if (type.equals("person") && p != null) {
      p.id = id;
      event = p;
    } else {
      throw new IOException("there is no event before " + json.currentLocation());
    }
    event.dateTime = dateTime;
    event.extra = extra;
    return event;
  }

  private static Person parseField(String key, JsonParser json, Person p) throws IOException {
    switch (key) {
      case "name" -> p.name = json.nextTextValue();
      case "emailAddress" -> p.emailAddress = json.nextTextValue();
      case "creditCard" -> p.creditCard = json.nextTextValue();
      case "city" -> p.city = json.nextTextValue();
      default -> p.state = json.nextTextValue();
    }
    return p;
  }

  private static Auction parseField(String key, JsonParser json, Auction a) throws IOException {
    switch (key) {
      case "itemName" -> a.itemName = json.nextTextValue();
      case "description" -> a.description = json.nextTextValue();
      case "initialBid" -> a.initialBid = json.nextLongValue(0);
      case "reserve" -> a.reserve = json.nextLongValue(0);
      case "expires" -> a.expires = json.nextLongValue(0);
      case "seller" -> a.seller = json.nextLongValue(0);
      case "category" -> a.category = json.nextLongValue(0);
      default -> {
        json.nextToken();
        json.skipChildren();
      }
    }
    return a;
  }
}
