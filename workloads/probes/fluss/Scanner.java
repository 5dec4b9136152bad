import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.log.LogScanner;
import org.apache.fluss.client.table.scanner.log.ScanRecords;
import org.apache.fluss.metadata.PartitionInfo;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.fluss.types.RowType;

/**
 * Polls one log scanner for as long as its client lives, and passes on whatever it returns or
 * throws. It never seeks, subscribes again or replaces the scanner, which would hide a stuck one.
 */
final class Scanner implements Runnable {
    private static final Duration POLL = Duration.ofMillis(50);
    private static final long AFTER_ERROR_MS = 100;
    /** Far below the longest line that the harness reads, even with one more value of 1 MiB. */
    private static final int MESSAGE_CHARS = 64 << 10;

    private final long client;
    private final Output output;
    private final Connection connection;
    private final TablePath path;
    private final LogScanner scanner;
    private final RowType type;
    private final Queue<JsonNode> wanted = new ConcurrentLinkedQueue<>();
    private final Map<String, Long> partitionIds = new HashMap<>();
    private final Map<Long, String> partitionNames = new HashMap<>();

    private volatile boolean stopped;
    private boolean subscribed;

    Scanner(long client, Connection connection, TablePath path, Output output) {
        this.client = client;
        this.output = output;
        this.connection = connection;
        this.path = path;
        Table table = connection.getTable(path);
        this.scanner = table.newScan().createLogScanner();
        this.type = table.getTableInfo().getRowType();
    }

    void subscribe(JsonNode message) {
        wanted.add(message);
    }

    /** Fluss swallows some interrupts, so an interrupt alone would not end the loop. */
    void stop() {
        stopped = true;
    }

    @Override
    public void run() {
        try (scanner) {
            while (!stopped) {
                subscribeToWanted();
                poll();
            }
        } catch (Exception error) {
            if (!stopped) {
                Errors.halt(error);
            }
        }
    }

    /** One that fails stays wanted, and does not hold up the others. */
    private void subscribeToWanted() throws InterruptedException {
        for (Iterator<JsonNode> all = wanted.iterator(); all.hasNext() && !stopped; ) {
            JsonNode message = all.next();
            int bucket = message.get("bucket").asInt();
            long offset = message.get("offset").asLong();
            try {
                if (message.has("partition")) {
                    long partition = partitionId(message.get("partition").asText());
                    scanner.subscribe(partition, bucket, offset);
                } else {
                    scanner.subscribe(bucket, offset);
                }
                subscribed = true;
                all.remove();
            } catch (RuntimeException | ExecutionException error) {
                report(error);
            }
        }
    }

    private long partitionId(String name) throws ExecutionException, InterruptedException {
        if (!partitionIds.containsKey(name)) {
            for (PartitionInfo info : connection.getAdmin().listPartitionInfos(path).get()) {
                partitionIds.put(info.getPartitionName(), info.getPartitionId());
                partitionNames.put(info.getPartitionId(), info.getPartitionName());
            }
        }
        if (!partitionIds.containsKey(name)) {
            throw new IllegalArgumentException(path + " has no partition " + name);
        }
        return partitionIds.get(name);
    }

    private void poll() throws InterruptedException {
        if (!subscribed) {
            Thread.sleep(POLL.toMillis());
            return;
        }
        try {
            ScanRecords records = scanner.poll(POLL);
            for (TableBucket bucket : records.buckets()) {
                deliver(bucket, records.records(bucket).iterator());
            }
        } catch (RuntimeException error) {
            report(error);
        }
    }

    private void deliver(TableBucket bucket, Iterator<ScanRecord> records)
            throws InterruptedException {
        while (records.hasNext()) {
            ObjectNode message =
                    Output.message("rows")
                            .put("client", client)
                            .put("partition", partitionNames.get(bucket.getPartitionId()))
                            .put("bucket", bucket.getBucket());
            ArrayNode rows = message.putArray("rows");
            for (int chars = 0; records.hasNext() && chars < MESSAGE_CHARS; ) {
                ScanRecord record = records.next();
                String change = record.getChangeType().name().toLowerCase(Locale.ROOT).replace('_', '-');
                ArrayNode row = Cells.json(type, record.getRow());
                rows.addObject()
                        .put("offset", record.logOffset())
                        .put("change", change.replace("-only", ""))
                        .set("row", row);
                for (JsonNode cell : row) {
                    chars += cell.isTextual() ? cell.textValue().length() : cell.toString().length();
                }
            }
            output.sendWhenThereIsRoom(message);
        }
    }

    private void report(Exception error) throws InterruptedException {
        output.sendWhenThereIsRoom(Errors.describe("scan-failed", error).put("client", client));
        Thread.sleep(AFTER_ERROR_MS);
    }
}
