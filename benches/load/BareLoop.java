import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.TableWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;

/**
 * The Fluss client at its defaults, writing in a loop and recording nothing. Its arguments are
 * "SERVER BATCH_DELAY put|append". For each line of input, "SECONDS RATE" with 0 for flat out, it
 * prints "ROWS SECONDS CPU_SECONDS".
 */
public final class BareLoop {
    private static final int VALUE_BYTES = 100;
    private static final long TICK_NANOS = 500_000;
    private static final SplittableRandom RANDOM = new SplittableRandom(1);

    private static long nextKey;

    private BareLoop() {}

    public static void main(String[] args) throws Exception {
        Map<String, String> settings =
                Map.of("bootstrap.servers", args[0], "client.writer.batch-timeout", args[1]);
        Connection connection = ConnectionFactory.createConnection(Configuration.fromMap(settings));
        Table table = connection.getTable(TablePath.of("faultgauge", "peer"));
        TableWriter writer =
                args[2].equals("append") ? table.newAppend().createWriter() : table.newUpsert().createWriter();
        BufferedReader orders =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = orders.readLine()) != null; ) {
            String[] words = line.split(" ");
            write(writer, Double.parseDouble(words[0]), Double.parseDouble(words[1]));
        }
        Runtime.getRuntime().halt(0);
    }

    private static void write(TableWriter writer, double seconds, double rate) {
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        LongAdder acknowledged = new LongAdder();
        long start = System.nanoTime();
        long cpu = system.getProcessCpuTime();
        long sent = 0;
        for (double now; (now = (System.nanoTime() - start) / 1e9) < seconds; ) {
            for (long due = rate > 0 ? (long) (now * rate) : sent + 1000; sent < due; sent++) {
                send(writer, GenericRow.of(nextKey++, value())).thenRun(acknowledged::increment);
            }
            if (rate > 0) {
                LockSupport.parkNanos(TICK_NANOS);
            }
        }
        writer.flush();
        double cpuSeconds = (system.getProcessCpuTime() - cpu) / 1e9;
        System.out.println(acknowledged.sum() + " " + (System.nanoTime() - start) / 1e9 + " " + cpuSeconds);
    }

    private static CompletableFuture<?> send(TableWriter writer, GenericRow row) {
        return writer instanceof AppendWriter ? ((AppendWriter) writer).append(row) : ((UpsertWriter) writer).upsert(row);
    }

    /** Letters of four random bits each, as the harness writes. */
    private static BinaryString value() {
        byte[] letters = new byte[VALUE_BYTES];
        long bits = 0;
        for (int i = 0; i < letters.length; i++, bits >>>= 4) {
            if (i % 16 == 0) {
                bits = RANDOM.nextLong();
            }
            letters[i] = (byte) ('a' + (bits & 15));
        }
        return BinaryString.fromBytes(letters);
    }
}
