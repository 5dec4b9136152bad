import com.fasterxml.jackson.databind.JsonNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.slf4j.LoggerFactory;

/**
 * Serves faultgauge's driver protocol with the official Kafka client. Nothing on the main thread
 * calls into that client, so pings are answered whatever it does.
 */
public final class KafkaProbe {
    private final Map<Long, Client> clients = new HashMap<>();

    private KafkaProbe() {}

    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> Wire.halt(error));
        Wire.start();
        // Closing a client interrupts it, and a Log4j that is interrupted as it loads stays broken.
        LoggerFactory.getLogger(KafkaProbe.class);
        KafkaProbe probe = new KafkaProbe();
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .map(Wire::parse)
                .forEach(probe::obey);
        Runtime.getRuntime().halt(0);
    }

    private void obey(JsonNode message) {
        long number = message.path("client").asLong();
        switch (message.get("type").asText()) {
            case "hello" -> Wire.send(Wire.message("hello").put("protocol", 1));
            case "ping" -> Wire.send(Wire.message("pong"));
            case "open" -> clients.put(number, Client.open(number, message));
            case "request" -> clients.get(number).submit(message);
            case "subscribe" -> clients.get(number).subscribe(message);
            case "close" -> clients.remove(number).close();
            default -> throw new IllegalArgumentException("unknown message: " + message);
        }
    }
}
