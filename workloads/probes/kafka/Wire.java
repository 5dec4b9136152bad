import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;

/** The messages to the harness. A thread of its own writes them, so no client waits for the pipe. */
final class Wire {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final BlockingQueue<String> LINES = new LinkedBlockingQueue<>();
    private static final AtomicLong UNWRITTEN_CHARS = new AtomicLong();
    private static final long CROWDED_CHARS = 4 << 20;

    private Wire() {}

    /** From here on, whatever else prints to standard output lands in the log. */
    static void start() {
        System.setOut(System.err);
        new Thread(Wire::writeLines, "probe-output").start();
    }

    static JsonNode parse(String line) {
        try {
            return JSON.readTree(line);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static ObjectNode message(String type) {
        return JSON.createObjectNode().put("type", type);
    }

    /** Named after the root cause. A full heap or a jar that does not fit ends the probe. */
    static ObjectNode failure(String type, Throwable error) {
        Throwable root = rootOf(error);
        if (root instanceof Error) {
            halt(error);
        }
        String name = root.getClass().getSimpleName().replaceFirst("(?<=.)Exception$", "");
        return message(type).put("name", name).put("message", root.toString());
    }

    static Throwable rootOf(Throwable error) {
        return error.getCause() == null ? error : rootOf(error.getCause());
    }

    static void send(ObjectNode message) {
        String line = message + "\n";
        UNWRITTEN_CHARS.addAndGet(line.length());
        LINES.add(line);
    }

    /** Rows come unasked, so their sender has to hold back by itself. */
    static boolean isCrowded() {
        return UNWRITTEN_CHARS.get() > CROWDED_CHARS;
    }

    static void halt(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private static void writeLines() {
        try (OutputStream out = new FileOutputStream(FileDescriptor.out)) {
            for (List<String> batch = new ArrayList<>(); ; batch.clear()) {
                batch.add(LINES.take());
                LINES.drainTo(batch);
                String text = String.join("", batch);
                out.write(text.getBytes(StandardCharsets.UTF_8));
                UNWRITTEN_CHARS.addAndGet(-text.length());
            }
        } catch (IOException | InterruptedException error) {
            halt(error);
        }
    }
}
