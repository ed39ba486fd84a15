package reprise.peers;

public final class Person extends Event {
  public long id;
  public String name, emailAddress, creditCard, city, state;
}
