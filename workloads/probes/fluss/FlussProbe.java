import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.slf4j.LoggerFactory;

/**
 * Serves faultgauge's driver protocol with the official Fluss client.
 *
 * <p>The main thread only reads and hands on, so it answers pings whatever a client does.
 */
public final class FlussProbe {
    private static final int PROTOCOL = 1;

    private FlussProbe() {}

    public static void main(String[] args) {
        Output output = Output.takeOverStdout();
        Thread.setDefaultUncaughtExceptionHandler(
                (thread, error) -> {
                    Errors.haltIfProbeIsBroken(error);
                    error.printStackTrace();
                });
        // Closing a client interrupts it, and a Log4j that is interrupted as it loads stays broken.
        LoggerFactory.getLogger(FlussProbe.class);
        try {
            serve(output);
        } catch (IOException | RuntimeException error) {
            Errors.halt(error);
        }
        // The harness has gone, and a stuck client must not keep the process alive.
        Runtime.getRuntime().halt(0);
    }

    private static void serve(Output output) throws IOException {
        ObjectMapper json = new ObjectMapper();
        Map<Long, Client> clients = new HashMap<>();
        BufferedReader input =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            JsonNode message = json.readTree(line);
            long number = message.path("client").asLong();
            switch (message.get("type").asText()) {
                case "hello":
                    output.send(Output.message("hello").put("protocol", PROTOCOL));
                    break;
                case "ping":
                    output.send(Output.message("pong"));
                    break;
                case "open":
                    clients.put(number, Client.open(number, message, output));
                    break;
                case "request":
                    clients.get(number).submit(message);
                    break;
                case "subscribe":
                    clients.get(number).subscribe(message);
                    break;
                case "close":
                    clients.remove(number).close();
                    break;
                default:
                    throw new IOException("unknown message: " + line);
            }
        }
    }
}
