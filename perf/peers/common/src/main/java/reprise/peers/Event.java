package reprise.peers;

/** A person, an auction or a bid. Times are milliseconds since 1970. */
public abstract class Event {
  public long dateTime;
  public String extra;
}
