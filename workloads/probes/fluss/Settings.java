import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Turns an open message into the configuration of a connection. */
final class Settings {
    private Settings() {}

    static Configuration of(JsonNode open) {
        Map<String, String> settings = new HashMap<>();
        settings.put("bootstrap.servers", String.join(",", texts(open.get("bootstrap"))));
        // The default of two minutes would outlast most runs.
        settings.put("client.connect-timeout", "2s");

        // A control client opens a connection each second, so each has to be cheap.
        settings.put("netty.client.num-network-threads", "1");
        settings.put("client.writer.buffer.memory-size", "32mb");
        settings.put("client.writer.buffer.per-request-memory-size", "256kb");
        settings.put("client.writer.buffer.page-size", "16kb");
        settings.put("client.writer.batch-size", "128kb");

        int acks = open.get("acks").asInt();
        settings.put("client.writer.acks", Integer.toString(acks));
        // The client allows idempotence only when all replicas acknowledge.
        settings.put("client.writer.enable-idempotence", Boolean.toString(acks == -1));
        // An idle writer sleeps for this long, so at zero it would spin.
        long batchDelayMs = Math.max(1, open.get("batch_delay_ms").asLong());
        settings.put("client.writer.batch-timeout", batchDelayMs + "ms");

        JsonNode auth = open.path("auth");
        if (auth.has("user")) {
            settings.put("client.security.protocol", "SASL");
            // The client's own keys for the two put them into this text unquoted.
            settings.put(
                    "client.security.sasl.jaas.config",
                    "org.apache.fluss.security.auth.sasl.plain.PlainLoginModule required"
                            + (" username=" + auth.get("user") + " password=" + auth.get("password") + ";"));
        }

        JsonNode config = open.get("config");
        config.fieldNames().forEachRemaining(key -> settings.put(key, config.get(key).asText()));
        return Configuration.fromMap(settings);
    }

    static List<String> texts(JsonNode array) {
        List<String> texts = new ArrayList<>();
        array.forEach(item -> texts.add(item.asText()));
        return texts;
    }
}
