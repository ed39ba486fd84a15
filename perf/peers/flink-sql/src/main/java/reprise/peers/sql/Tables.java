package reprise.peers.sql;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.types.RowKind;
import reprise.peers.Event;
import reprise.peers.flink.Row;
import reprise.peers.flink.RowSink;

/** Makes tables of the source and the sink that the DataStream programs have. */
public final class Tables implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  /** The events of the job that is being planned. */
  static DataStream<Event> events;

  @Override
  public String factoryIdentifier() {
    return "nexmark";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    return new EventTable(events, context.getObjectIdentifier().getObjectName(), context.getPhysicalRowDataType());
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    Map<String, String> options = context.getCatalogTable().getOptions();
    return new Results(options.get("columns"), options.get("output"), context.getPrimaryKeyIndexes().length > 0);
  }

  private record Results(String columns, String output, boolean updates) implements DynamicTableSink {
    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
      return updates ? ChangelogMode.upsert() : ChangelogMode.insertOnly();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
      Row row = new Row(updates ? columns + " op:upsert" : columns);
      // Rows that are only counted are not converted.
      List<String> converted = output.isEmpty() ? List.of() : List.of(columns.split(" "));
      return (DataStreamSinkProvider) (provider, rows) -> rows
          .<Row>flatMap((data, out) -> {
            if (data.getRowKind() != RowKind.DELETE) {
              out.collect(fill(row, converted, data));
            }
          }, Row.TYPE)
          .transform("rows", Types.VOID, new RowSink(output))
          .sinkTo(new DiscardingSink<>());
    }

    private static Row fill(Row row, List<String> columns, RowData data) {
      row.start();
      for (int i = 0; i < columns.size(); i++) {
        if (columns.get(i).endsWith(":text")) {
          row.add(data.isNullAt(i) ? null : data.getString(i).toString());
        } else {
          row.add(columns.get(i).endsWith("time") ? data.getTimestamp(i, 3).getMillisecond() : data.getLong(i));
        }
      }
      return row;
    }

    @Override
    public DynamicTableSink copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "results";
    }
  }
}
