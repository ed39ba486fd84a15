package reprise.peers;

public final class Bid extends Event {
  public long auction, bidder, price;
  public String channel, url;
}
