package reprise.peers.live;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.IOException;
import java.io.UncheckedIOException;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/** Reads events, and writes the rows of the queries that are played by the clock. */
public final class Json {
  private static final JsonFactory FACTORY = new JsonFactory();

  private Json() {}

  /** The type must be the first field, as it is in what the harness sends. */
  public static Event event(byte[] text) {
    try (JsonParser in = FACTORY.createParser(text)) {
      in.nextToken();
      in.nextFieldName();
      Event event = switch (in.nextTextValue()) {
        case "bid" -> new Bid();
        case "auction" -> new Auction();
        case "person" -> new Person();
        default -> throw new IOException("an event of no known type");
      };
      for (String field; (field = in.nextFieldName()) != null; ) {
        in.nextToken();
        if (field.equals("dateTime")) {
          event.dateTime = in.getLongValue();
        } else if (field.equals("extra")) {
          event.extra = in.getText();
        } else if (event instanceof Bid bid) {
          read(bid, field, in);
        } else if (event instanceof Auction auction) {
          read(auction, field, in);
        } else {
          read((Person) event, field, in);
        }
      }
      return event;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void read(Bid bid, String field, JsonParser in) throws IOException {
    switch (field) {
      case "auction" -> bid.auction = in.getLongValue();
      case "bidder" -> bid.bidder = in.getLongValue();
      case "price" -> bid.price = in.getLongValue();
      case "channel" -> bid.channel = in.getText();
      case "url" -> bid.url = in.getText();
      default -> throw new IOException("a bid has no " + field);
    }
  }

  private static void read(Auction auction, String field, JsonParser in) throws IOException {
    switch (field) {
      case "id" -> auction.id = in.getLongValue();
      case "itemName" -> auction.itemName = in.getText();
      case "description" -> auction.description = in.getText();
      case "initialBid" -> auction.initialBid = in.getLongValue();
      case "reserve" -> auction.reserve = in.getLongValue();
      case "expires" -> auction.expires = in.getLongValue();
      case "seller" -> auction.seller = in.getLongValue();
      case "category" -> auction.category = in.getLongValue();
      default -> throw new IOException("an auction has no " + field);
    }
  }

  private static void read(Person person, String field, JsonParser in) throws IOException {
    switch (field) {
      case "id" -> person.id = in.getLongValue();
      case "name" -> person.name = in.getText();
      case "emailAddress" -> person.emailAddress = in.getText();
      case "creditCard" -> person.creditCard = in.getText();
      case "city" -> person.city = in.getText();
      case "state" -> person.state = in.getText();
      default -> throw new IOException("a person has no " + field);
    }
  }

  /** The price is in thousandths of a euro. */
  public static String q1(long auction, long bidder, long price, long dateTime, String extra) {
    String euros = price / 1000 + "." + Long.toString(1000 + price % 1000).substring(1);
    return "{\"auction\":" + auction + ",\"bidder\":" + bidder + ",\"price\":\"" + euros
        + "\",\"dateTime\":" + dateTime + ",\"extra\":" + quote(extra) + "}";
  }

  public static String q3(String name, String city, String state, long auction) {
    return "{\"name\":" + quote(name) + ",\"city\":" + quote(city) + ",\"state\":" + quote(state) + ",\"id\":" + auction + "}";
  }

  public static String q5(long auction, long bids, long end) {
    return "{\"auction\":" + auction + ",\"num\":" + bids
        + ",\"starttime\":" + (end - Order.WINDOW_MILLIS) + ",\"endtime\":" + end + "}";
  }

  public static String q8(long person, String name, long start) {
    return "{\"id\":" + person + ",\"name\":" + quote(name) + ",\"starttime\":" + start + "}";
  }

  private static String quote(String text) {
    StringBuilder quoted = new StringBuilder(text.length() + 8).append('"');
    JsonStringEncoder.getInstance().quoteAsString(text, quoted);
    return quoted.append('"').toString();
  }
}
