import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.DeleteTopicsOptions;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The operations and chores that go through Kafka's admin client. None of its calls blocks. */
final class AdminCalls {
    private final Admin admin;
    private final JsonNode data;
    private final String topic;

    AdminCalls(Map<String, Object> config, JsonNode data) {
        this.admin = Admin.create(config);
        this.data = data;
        this.topic = data.path("name").asText();
    }

    void greet() throws ExecutionException, InterruptedException {
        admin.describeCluster().nodes().get();
    }

    void close() {
        admin.close(Duration.ZERO);
    }

    CompletionStage<ObjectNode> call(String op, JsonNode request) {
        int limit = Math.max(1, Client.millisLeft(request));
        String name = request.path("name").asText();
        return switch (op) {
            case "create-topic" -> ok(create(name, limit));
            case "drop-topic" -> okEvenIf(UnknownTopicOrPartitionException.class,
                    admin.deleteTopics(List.of(name), new DeleteTopicsOptions().timeoutMs(limit)).all());
            case "list-topics" -> ok(admin.listTopics(new ListTopicsOptions().timeoutMs(limit)).names());
            case "describe-topic" -> ok(describe(limit));
            case "list-offsets" -> ok(end(request, limit));
            case "chore-create" -> okEvenIf(TopicExistsException.class, create(topic, limit));
            case "chore-placements" -> value(describe(limit).thenApply(AdminCalls::placements));
            case "chore-end" -> value(end(request, limit));
            default -> throw new UnsupportedOperationException("no operation " + op);
        };
    }

    /** A new topic has the shape and the settings of the client's data. */
    private KafkaFuture<Void> create(String name, int limit) {
        Map<String, String> config = new HashMap<>();
        data.get("config").properties().forEach(it -> config.put(it.getKey(), it.getValue().asText()));
        NewTopic shape = new NewTopic(name, data.get("buckets").asInt(), data.get("replicas").shortValue());
        return admin.createTopics(List.of(shape.configs(config)), new CreateTopicsOptions().timeoutMs(limit)).all();
    }

    private KafkaFuture<TopicDescription> describe(int limit) {
        DescribeTopicsOptions options = new DescribeTopicsOptions().timeoutMs(limit);
        return admin.describeTopics(List.of(topic), options).topicNameValues().get(topic);
    }

    private KafkaFuture<Long> end(JsonNode request, int limit) {
        TopicPartition partition = new TopicPartition(topic, request.get("bucket").asInt());
        return admin.listOffsets(Map.of(partition, OffsetSpec.latest()), new ListOffsetsOptions().timeoutMs(limit))
                .partitionResult(partition)
                .thenApply(found -> found.offset());
    }

    private static ArrayNode placements(TopicDescription topic) {
        ArrayNode all = JsonNodeFactory.instance.arrayNode();
        for (TopicPartitionInfo partition : topic.partitions()) {
            boolean isLed = partition.leader() != null && partition.leader().id() >= 0;
            ArrayNode replicas = all.addObject()
                    .put("bucket", String.valueOf(partition.partition()))
                    .put("leader", isLed ? partition.leader().idString() : null)
                    .putArray("replicas");
            partition.replicas().forEach(broker -> replicas.add(broker.idString()));
        }
        return all;
    }

    private static CompletionStage<ObjectNode> ok(KafkaFuture<?> call) {
        return call.toCompletionStage().thenApply(result -> Wire.message("ok"));
    }

    private static CompletionStage<ObjectNode> okEvenIf(Class<?> harmless, KafkaFuture<?> call) {
        return ok(call).exceptionally(error -> {
            if (harmless.isInstance(Wire.rootOf(error))) {
                return Wire.message("ok");
            }
            throw new CompletionException(error);
        });
    }

    private static CompletionStage<ObjectNode> value(KafkaFuture<?> call) {
        return call.toCompletionStage().thenApply(result -> Wire.message("value").put("value", result.toString()));
    }
}
