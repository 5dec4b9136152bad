import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.serialization.StringSerializer;

/** One client of the harness: a producer, a consumer and an admin, as far as its operations need. */
final class Client {
    private static final int MAX_WAITING = 16_384;

    private final long number;
    private final JsonNode settings;
    private final String topic;
    /** One thread, so appends reach the producer in order. `send` may block it. */
    private final ThreadPoolExecutor lane =
            new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>());

    private volatile KafkaProducer<String, String> producer;
    private volatile Scanner scanner;
    private volatile AdminCalls admin;

    private Client(long number, JsonNode settings) {
        this.number = number;
        this.settings = settings;
        this.topic = settings.path("data").path("name").asText();
    }

    static Client open(long number, JsonNode settings) {
        Client client = new Client(number, settings);
        client.lane.execute(client::connect);
        return client;
    }

    void submit(JsonNode request) {
        if (!request.get("op").asText().equals("append")) {
            start(request);
        } else if (lane.getQueue().size() < MAX_WAITING) {
            lane.execute(() -> start(request));
        } else {
            ObjectNode blocked = Wire.message("error").put("name", "client-blocked");
            answer(request, blocked.put("message", "`send` does not return").put("refused", true));
        }
    }

    void subscribe(JsonNode message) {
        scanner.follow(message.get("bucket").asInt(), message.get("offset").asLong());
    }

    void close() {
        lane.shutdownNow();
        new Thread(this::release, "release-" + number).start();
    }

    static int millisLeft(JsonNode request) {
        return (int) (request.get("deadline_monotonic_ms").asLong() - System.nanoTime() / 1_000_000);
    }

    private void connect() {
        Set<String> ops = new HashSet<>();
        settings.get("ops").forEach(op -> ops.add(op.asText()));
        try {
            if (ops.isEmpty()) {
                admin = new AdminCalls(config(Map.of()), settings.path("data"));
                admin.greet();
            }
            if (ops.remove("append")) {
                Map<String, Object> own = Map.of(
                        "acks", settings.get("acks").asText(),
                        "enable.idempotence", settings.get("acks").asInt() == -1,
                        "linger.ms", settings.get("batch_delay_ms").asText());
                producer = new KafkaProducer<>(config(own), new StringSerializer(), new StringSerializer());
                producer.partitionsFor(topic);
            }
            if (ops.remove("scan")) {
                scanner = Scanner.start(number, config(Map.of()), topic);
            }
            if (!ops.isEmpty()) {
                admin = new AdminCalls(config(Map.of()), settings.path("data"));
            }
            Wire.send(Wire.message("opened").put("client", number));
        } catch (Exception error) {
            Wire.send(Wire.failure("open-failed", error).put("client", number));
        }
    }

    /** The load's own settings win. */
    private Map<String, Object> config(Map<String, Object> own) {
        StringJoiner servers = new StringJoiner(",");
        settings.get("bootstrap").forEach(server -> servers.add(server.asText()));
        Map<String, Object> config = new HashMap<>(own);
        config.put("bootstrap.servers", servers.toString());
        config.put("metric.reporters", "");
        config.put("enable.metrics.push", false);
        settings.get("config").properties().forEach(it -> config.put(it.getKey(), it.getValue().asText()));
        return config;
    }

    private void start(JsonNode request) {
        if (millisLeft(request) <= 0) {
            return;
        }
        CompletionStage<ObjectNode> result;
        try {
            String op = request.get("op").asText();
            result = op.equals("append") ? append(request) : admin.call(op, request);
        } catch (RuntimeException error) {
            result = CompletableFuture.failedFuture(error);
        }
        result.exceptionally(Client::explain).thenAccept(answer -> answer(request, answer));
    }

    /** The library retries by itself, so no error proves that nothing was applied. */
    private static ObjectNode explain(Throwable error) {
        boolean exists = Wire.rootOf(error) instanceof TopicExistsException;
        return exists ? Wire.message("exists") : Wire.failure("error", error);
    }

    private CompletionStage<ObjectNode> append(JsonNode request) {
        CompletableFuture<ObjectNode> result = new CompletableFuture<>();
        String key = request.get("key").asText();
        producer.send(
                new ProducerRecord<>(topic, request.get("bucket").asInt(), key, request.get("value").asText()),
                (place, error) -> {
                    if (error == null) {
                        result.complete(Wire.message("ok"));
                    } else {
                        result.completeExceptionally(error);
                    }
                });
        return result;
    }

    private void answer(JsonNode request, ObjectNode answer) {
        Wire.send(answer.put("client", number).put("id", request.get("id").asLong()));
    }

    private void release() {
        try {
            // It may still be connecting.
            lane.awaitTermination(1, TimeUnit.MINUTES);
            if (scanner != null) {
                scanner.stop();
            }
            if (admin != null) {
                admin.close();
            }
            if (producer != null) {
                producer.close(Duration.ZERO);
            }
        } catch (InterruptedException | RuntimeException error) {
            System.err.println("client " + number + " did not close cleanly: " + error);
        }
    }
}
