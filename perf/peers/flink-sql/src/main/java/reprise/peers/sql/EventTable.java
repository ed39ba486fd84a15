package reprise.peers.sql;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsSourceWatermark;
import org.apache.flink.table.data.BoxedWrapperRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.util.Collector;
import reprise.peers.Auction;
import reprise.peers.Bid;
import reprise.peers.Event;
import reprise.peers.Person;

/** The events of one kind, with only the columns that a query reads, in one row that is used again and again. */
final class EventTable implements ScanTableSource, SupportsProjectionPushDown, SupportsSourceWatermark {
  private enum Column {
    ts, dateTime, id, name, emailAddress, creditCard, city, state, itemName, description, initialBid, reserve, expires, seller, category,
    auction, bidder, price, channel, url, extra
  }

  private final DataStream<Event> events;
  private final String kind;
  private DataType type;

  EventTable(DataStream<Event> events, String kind, DataType type) {
    this.events = events;
    this.kind = kind;
    this.type = type;
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    Column[] columns = DataType.getFieldNames(type).stream().map(Column::valueOf).toArray(Column[]::new);
    Class<?> wanted = kind.equals("bid") ? Bid.class : kind.equals("auction") ? Auction.class : Person.class;
    return new DataStreamScanProvider() {
      @Override
      public DataStream<RowData> produceDataStream(ProviderContext provider, StreamExecutionEnvironment env) {
        return events.flatMap(new Rows(wanted, columns), InternalTypeInfo.of(type.getLogicalType()));
      }

      @Override
      public boolean isBounded() {
        return false;
      }
    };
  }

  private static final class Rows extends RichFlatMapFunction<Event, RowData> {
    private final Class<?> wanted;
    private final Column[] columns;
    private transient BoxedWrapperRowData row;

    Rows(Class<?> wanted, Column[] columns) {
      this.wanted = wanted;
      this.columns = columns;
    }

    @Override
    public void open(OpenContext context) {
      row = new BoxedWrapperRowData(columns.length);
    }

    @Override
    public void flatMap(Event e, Collector<RowData> out) {
      if (e.getClass() != wanted) {
        return;
      }
      for (int i = 0; i < columns.length; i++) {
        switch (columns[i]) {
          case ts -> row.setNonPrimitiveValue(i, TimestampData.fromEpochMillis(e.dateTime));
          case dateTime -> row.setLong(i, e.dateTime);
          case id -> row.setLong(i, e instanceof Auction a ? a.id : ((Person) e).id);
          case name -> text(i, ((Person) e).name);
          case emailAddress -> text(i, ((Person) e).emailAddress);
          case creditCard -> text(i, ((Person) e).creditCard);
          case city -> text(i, ((Person) e).city);
          case state -> text(i, ((Person) e).state);
          case itemName -> text(i, ((Auction) e).itemName);
          case description -> text(i, ((Auction) e).description);
          case initialBid -> row.setLong(i, ((Auction) e).initialBid);
          case reserve -> row.setLong(i, ((Auction) e).reserve);
          case expires -> row.setLong(i, ((Auction) e).expires);
          case seller -> row.setLong(i, ((Auction) e).seller);
          case category -> row.setLong(i, ((Auction) e).category);
          case auction -> row.setLong(i, ((Bid) e).auction);
          case bidder -> row.setLong(i, ((Bid) e).bidder);
          case price -> row.setLong(i, ((Bid) e).price);
          case channel -> text(i, ((Bid) e).channel);
          case url -> text(i, ((Bid) e).url);
          case extra -> text(i, e instanceof Bid b ? b.extra : e instanceof Auction a ? a.extra : ((Person) e).extra);
        }
      }
      out.collect(row);
    }

    private void text(int column, String text) {
      row.setNonPrimitiveValue(column, StringData.fromString(text));
    }
  }

  @Override
  public boolean supportsNestedProjection() {
    return false;
  }

  @Override
  public void applyProjection(int[][] fields, DataType projected) {
    type = projected;
  }

  @Override
  public void applySourceWatermark() {}

  @Override
  public ChangelogMode getChangelogMode() {
    return ChangelogMode.insertOnly();
  }

  @Override
  public DynamicTableSource copy() {
    return new EventTable(events, kind, type);
  }

  @Override
  public String asSummaryString() {
    return kind;
  }
}
