import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * A connection and the threads that use it. Any call into Fluss may block for good, so none runs
 * on the protocol thread, and each op has threads of its own.
 */
final class Client {
    private static final int MAX_WAITING = 16_384;
    /** Some admin calls block, and one that does should not hold up those to other buckets. */
    private static final int ADMIN_THREADS = 8;

    private static final long CLOSE_GRACE_MS = 1000;

    private final long number;
    private final Output output;
    /** Threads inherit it, so it also holds those that the connection starts. */
    private final ThreadGroup threads;

    private final Thread opener;
    /** Only the protocol thread touches the map. */
    private final Map<String, ThreadPoolExecutor> lanes = new HashMap<>();

    private final Sends sends = new Sends();
    private final List<Connection> connections = new CopyOnWriteArrayList<>();

    private volatile Map<String, Calls.Call> calls;
    private volatile Scanner scanner;
    private volatile Thread scanning;

    private Client(long number, JsonNode open, Output output) {
        this.number = number;
        this.output = output;
        this.threads = new ThreadGroup("client-" + number);
        this.opener = thread("open", () -> connect(open));
    }

    static Client open(long number, JsonNode open, Output output) {
        Client client = new Client(number, open, output);
        client.opener.start();
        return client;
    }

    void submit(JsonNode request) {
        String op = request.get("op").asText();
        ThreadPoolExecutor lane = lanes.computeIfAbsent(op, this::newLane);
        // Behind a blocked call, expired requests would crowd out live ones.
        Task oldest;
        while ((oldest = (Task) lane.getQueue().peek()) != null && oldest.expired()) {
            lane.remove(oldest);
        }
        Task task = new Task(op, request);
        if (lane.getQueue().size() < MAX_WAITING) {
            lane.execute(task);
        } else {
            task.answer(
                    Output.message("error")
                            .put("name", "client-blocked")
                            .put("message", MAX_WAITING + " requests wait for the Fluss client")
                            .put("refused", true));
        }
    }

    void subscribe(JsonNode message) {
        scanner.subscribe(message);
    }

    void close() {
        lanes.values().forEach(ThreadPoolExecutor::shutdownNow);
        thread("release", Log.muted(this::release)).start();
    }

    private void connect(JsonNode open) {
        try {
            Connection connection = newConnection(open);
            if (Settings.texts(open.get("ops")).stream().anyMatch(Sends::counts)) {
                sends.watch(connection);
            }
            calls = Calls.prepare(connection, () -> newConnection(open), open);
            if (Settings.texts(open.get("ops")).stream().anyMatch(Calls.SCANS::contains)) {
                scanner = new Scanner(number, connection, Calls.path(open.get("data")), output);
                scanning = thread("scan", scanner);
                scanning.start();
            }
            output.send(Output.message("opened").put("client", number));
        } catch (Throwable error) {
            output.send(Errors.describe("open-failed", error).put("client", number));
        }
    }

    private Connection newConnection(JsonNode open) {
        Connection connection = ConnectionFactory.createConnection(Settings.of(open));
        connections.add(connection);
        return connection;
    }

    private ThreadPoolExecutor newLane(String op) {
        // A writer or a lookuper is not thread-safe.
        int size = Calls.BY_KEY.contains(op) ? 1 : ADMIN_THREADS;
        return new ThreadPoolExecutor(
                size, size, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), r -> thread(op, r));
    }

    private void release() {
        try {
            // Some of its waits ignore interrupts, and end only when their socket closes.
            while (opener.isAlive()) {
                opener.interrupt();
                opener.join(CLOSE_GRACE_MS);
                if (opener.isAlive()) {
                    EventLoops.stopAllIn(threads);
                }
            }
            if (scanning != null) {
                scanner.stop();
                scanning.join(CLOSE_GRACE_MS);
                scanning.interrupt();
            }
            for (Connection connection : connections) {
                // It waits without end for a stuck writer, and forces it shut when interrupted.
                Thread closer = thread("close", Log.muted(() -> close(connection)));
                closer.start();
                while (closer.isAlive()) {
                    closer.join(CLOSE_GRACE_MS);
                    closer.interrupt();
                }
            }
            EventLoops.stopAllIn(threads);
        } catch (InterruptedException error) {
            Errors.halt(error);
        }
    }

    private void close(Connection connection) {
        try {
            connection.close();
        } catch (Exception error) {
            System.err.println("client " + number + " did not close cleanly: " + error);
        }
    }

    private Thread thread(String job, Runnable body) {
        return new Thread(threads, body, threads.getName() + "-" + job);
    }

    private final class Task implements Runnable {
        private final String op;
        private final JsonNode request;
        private final long id;

        Task(String op, JsonNode request) {
            this.op = op;
            this.request = request;
            this.id = request.get("id").asLong();
        }

        boolean expired() {
            return System.nanoTime() / 1_000_000 >= request.get("deadline_monotonic_ms").asLong();
        }

        @Override
        public void run() {
            if (expired()) {
                return;
            }
            try {
                calls.get(op).start(request).whenComplete(this::completed);
            } catch (Throwable error) {
                completed(null, error);
            }
        }

        private void completed(ObjectNode answer, Throwable error) {
            OptionalInt sent = sends.take(op, request.path("name").asText());
            answer(error == null ? answer : Errors.answer(op, error, sent));
        }

        void answer(ObjectNode answer) {
            output.send(answer.put("client", number).put("id", id));
        }
    }
}
