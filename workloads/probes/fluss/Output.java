import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/** Writes messages on a thread of its own, so that a full pipe never holds up a client's I/O. */
final class Output {
    private static final int ROOM = 64;

    // A message either answers one from the harness or waits for room, which bounds the queue.
    private final BlockingQueue<ObjectNode> queue = new LinkedBlockingQueue<>();

    private Output() {}

    /** From here on, whatever else prints to standard output lands in the log. */
    static Output takeOverStdout() {
        System.setOut(Log.stream());
        Output output = new Output();
        new Thread(output::writeForever, "probe-output").start();
        return output;
    }

    static ObjectNode message(String type) {
        return JsonNodeFactory.instance.objectNode().put("type", type);
    }

    void send(ObjectNode message) {
        queue.add(message);
    }

    /** For messages that nobody asked for, which could come faster than the harness reads. */
    void sendWhenThereIsRoom(ObjectNode message) throws InterruptedException {
        while (queue.size() >= ROOM) {
            Thread.sleep(1);
        }
        send(message);
    }

    private void writeForever() {
        ObjectMapper json = new ObjectMapper();
        OutputStream stdout = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out));
        try {
            while (true) {
                stdout.write(json.writeValueAsBytes(queue.take()));
                stdout.write('\n');
                if (queue.isEmpty()) {
                    stdout.flush();
                }
            }
        } catch (IOException | InterruptedException error) {
            Errors.halt(error);
        }
    }
}
