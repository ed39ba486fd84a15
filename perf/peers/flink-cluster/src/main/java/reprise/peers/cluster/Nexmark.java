package reprise.peers.cluster;

import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import reprise.peers.Event;
import reprise.peers.Generator;
import reprise.peers.flink.EventCodec;
import reprise.peers.flink.Queries;
import reprise.peers.flink.Row;
import reprise.peers.live.Json;
import reprise.peers.live.Order;

/** The queries of the throughput comparison, between other sources and sinks. */
final class Nexmark {
  private Nexmark() {}

  static DataStream<String> generated(DataStream<Long> positions, Order order) {
    DataStream<Event> events = positions.map(new Generate(order.eventRate()), EventCodec.type(EventCodec.ALL));
    return rows(events.assignTimestampsAndWatermarks(watermarks()), order.query());
  }

  static void fromKafkaToKafka(StreamExecutionEnvironment env, Order order) {
    KafkaSource<Event> source = KafkaSource.<Event>builder()
        .setBootstrapServers(order.broker())
        .setTopics(order.input())
        .setValueOnlyDeserializer(new Parse())
        .build();
    KafkaSink<String> sink = KafkaSink.<String>builder()
        .setBootstrapServers(order.broker())
        .setRecordSerializer(KafkaRecordSerializationSchema.<String>builder()
            .setTopic(order.output()).setValueSerializationSchema(new SimpleStringSchema()).build())
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(order.output())
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .setProperty("transaction.timeout.ms", "600000") // The default is more than a broker allows.
        .build();
    rows(env.fromSource(source, watermarks(), "events", EventCodec.type(EventCodec.ALL)), order.query()).sinkTo(sink);
  }

  private static DataStream<String> rows(DataStream<Event> events, String query) {
    return Queries.build(query, events).map(row -> json(query, row), Types.STRING);
  }

  private static String json(String query, Row row) {
    return switch (query) {
      case "q1" -> Json.q1(row.number(0), row.number(1), row.number(2), row.number(3), row.text(4));
      case "q3" -> Json.q3(row.text(0), row.text(1), row.text(2), row.number(3));
      case "q5" -> Json.q5(row.number(0), row.number(1), row.number(3));
      case "q8" -> Json.q8(row.number(0), row.text(1), row.number(2));
      default -> throw new IllegalArgumentException("there is no JSON for " + query);
    };
  }

  /** A watermark follows the very event that closes a window. A periodic one would add its period. */
  private static WatermarkStrategy<Event> watermarks() {
    return WatermarkStrategy.<Event>forGenerator(context -> new WatermarkGenerator<>() {
      private long nextEnd;

      @Override
      public void onEvent(Event event, long time, WatermarkOutput output) {
        long behind = event.dateTime - Order.LAG_MILLIS;
        if (behind >= nextEnd) {
          nextEnd = behind - behind % Order.SLIDE_MILLIS + Order.SLIDE_MILLIS;
          output.emitWatermark(new Watermark(behind - 1));
        }
      }

      @Override
      public void onPeriodicEmit(WatermarkOutput output) {}
    }).withTimestampAssigner((event, before) -> event.dateTime);
  }

  private static final class Generate extends RichMapFunction<Long, Event> {
    private final long eventRate;
    private transient Generator generator;

    Generate(long eventRate) {
      this.eventRate = eventRate;
    }

    @Override
    public void open(OpenContext context) {
      generator = new Generator(0, eventRate);
    }

    @Override
    public Event map(Long position) {
      return generator.event(position);
    }
  }

  private static final class Parse extends AbstractDeserializationSchema<Event> {
    Parse() {
      super(EventCodec.type(EventCodec.ALL));
    }

    @Override
    public Event deserialize(byte[] text) {
      return Json.event(text);
    }
  }
}
