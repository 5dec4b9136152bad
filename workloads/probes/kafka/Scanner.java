import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** One consumer with no group. It seeks once in each partition, and is never replaced. */
final class Scanner {
    private static final Duration POLL = Duration.ofMillis(50);
    /** The harness limits the length of a line. */
    private static final int MESSAGE_CHARS = 256 << 10;

    private final long client;
    private final String topic;
    private final KafkaConsumer<String, String> consumer;
    /** Where to start in the partitions that are not assigned yet. */
    private final Map<TopicPartition, Long> starts = new ConcurrentHashMap<>();

    private volatile boolean running = true;

    private Scanner(long client, Map<String, Object> config, String topic) {
        this.client = client;
        this.topic = topic;
        this.consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    static Scanner start(long client, Map<String, Object> config, String topic) {
        Scanner scanner = new Scanner(client, config, topic);
        new Thread(scanner::pollUntilStopped, "scanner-" + client).start();
        return scanner;
    }

    void follow(int partition, long offset) {
        starts.put(new TopicPartition(topic, partition), offset);
    }

    void stop() {
        running = false;
    }

    private void pollUntilStopped() {
        try (consumer) {
            while (running) {
                assignNewPartitions();
                if (consumer.assignment().isEmpty() || Wire.isCrowded() || !poll()) {
                    Thread.sleep(POLL.toMillis());
                }
            }
        } catch (InterruptedException error) {
            Wire.halt(error);
        }
    }

    private void assignNewPartitions() {
        for (TopicPartition partition : starts.keySet()) {
            Set<TopicPartition> all = new HashSet<>(consumer.assignment());
            all.add(partition);
            consumer.assign(all);
            consumer.seek(partition, starts.remove(partition));
        }
    }

    private boolean poll() {
        try {
            ConsumerRecords<String, String> records = consumer.poll(POLL);
            records.partitions().forEach(it -> deliver(it.partition(), records.records(it)));
            return true;
        } catch (KafkaException error) {
            Wire.send(Wire.failure("scan-failed", error).put("client", client));
            return false;
        }
    }

    private void deliver(int partition, List<ConsumerRecord<String, String>> records) {
        ArrayNode rows = JsonNodeFactory.instance.arrayNode();
        int chars = 0;
        for (ConsumerRecord<String, String> row : records) {
            rows.addObject().put("offset", row.offset()).put("key", Long.parseLong(row.key())).put("value", row.value());
            chars += row.value().length();
            if (chars >= MESSAGE_CHARS || row == records.get(records.size() - 1)) {
                Wire.send(Wire.message("rows").put("client", client).put("bucket", partition).set("rows", rows));
                rows.removeAll();
                chars = 0;
            }
        }
    }
}
