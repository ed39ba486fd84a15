package reprise.peers;

public final class Auction extends Event {
  public long id, initialBid, reserve, expires, seller, category;
  public String itemName, description;
}
