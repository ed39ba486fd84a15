import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.utils.Utils;

/** Prints a topic's committed records. Usage: Watch BROKER TOPIC follow|once */
public class Watch {
    public static void main(String[] args) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", args[0], "isolation.level", "read_committed", "auto.offset.reset", "none",
            "enable.metrics.push", "false", "metric.reporters", "");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partitions = consumer.partitionsFor(args[1]).stream().map(p -> new TopicPartition(p.topic(), p.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (args[2].equals("follow") || partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    if (record.partition() != Utils.toPositive(Utils.murmur2(record.key().getBytes())) % partitions.size()) {
                        throw new AssertionError("Java's producer would not put this there: " + record);
                    }
                    System.out.println(record.partition() + "/" + record.offset() + " " + record.value());
                }
            }
        }
    }
}
