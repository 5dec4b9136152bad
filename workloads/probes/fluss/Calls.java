import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.admin.ListOffsetsResult;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.lookup.Lookuper;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.cluster.rebalance.GoalType;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.fluss.types.DataTypes;

/**
 * Each operation as the one call that an application would make, with no retry added.
 *
 * <p>Handles are fetched once, and only those that the load uses: fetching a table or running a
 * writer refreshes the connection's metadata, which would hide a stale cache.
 */
final class Calls {
    /** It may block, throw, or return a future that never completes. */
    interface Call {
        CompletableFuture<ObjectNode> start(JsonNode request);
    }

    /** It is no call: a {@link Scanner} serves it. */
    static final String SCAN = "scan";

    static final Set<String> WRITES = Set.of("put", "append");
    static final int VALUE_COLUMN = 1;

    private static final String USUAL_DATABASE = "faultgauge";
    private static final String PARTITION_COLUMN = "p";
    private static final List<GoalType> GOALS =
            List.of(GoalType.REPLICA_DISTRIBUTION, GoalType.LEADER_DISTRIBUTION);

    private final Connection connection;
    private final TablePath path;
    private final int replicas;
    private final String firstPartition;
    private Table table;
    private Admin admin;

    private Calls(Connection connection, JsonNode data) {
        this.connection = connection;
        this.path = data.isNull() ? null : path(data);
        this.replicas = data.path("replicas").asInt();
        this.firstPartition = data.path("partitions").path(0).textValue();
    }

    static TablePath path(JsonNode data) {
        String database = data.path("database").asText(USUAL_DATABASE);
        return TablePath.of(database, data.get("name").asText());
    }

    static Map<String, Call> prepare(Connection connection, JsonNode open) {
        Calls calls = new Calls(connection, open.get("data"));
        Map<String, Call> byOp = new HashMap<>();
        for (String op : Settings.texts(open.get("ops"))) {
            if (!op.equals(SCAN)) {
                byOp.put(op, calls.prepare(op));
            }
        }
        return byOp;
    }

    private Call prepare(String op) {
        switch (op) {
            case "put":
                UpsertWriter writer = table().newUpsert().createWriter();
                return request -> ok(writer.upsert(row(request)));
            case "append":
                AppendWriter appender = table().newAppend().createWriter();
                return request -> ok(appender.append(row(request)));
            case "lookup":
                Lookuper lookuper = table().newLookup().createLookuper();
                return request ->
                        lookuper.lookup(key(request)).thenApply(r -> value(r.getSingletonRow()));
            default:
                if (admin == null) {
                    admin = connection.getAdmin();
                }
                return prepareAdmin(op);
        }
    }

    private Call prepareAdmin(String op) {
        switch (op) {
            case "list-offsets":
                return request -> ok(latestOffset(request));
            case "table-info":
                return request -> ok(admin.getTableInfo(path));
            case "list-tables":
                return request -> ok(admin.listTables(path.getDatabaseName()));
            case "list-partitions":
                return request -> ok(admin.listPartitionInfos(path));
            case "latest-snapshots":
                return request ->
                        ok(
                                firstPartition == null
                                        ? admin.getLatestKvSnapshots(path)
                                        : admin.getLatestKvSnapshots(path, firstPartition));
            case "rebalance":
                return request -> ok(admin.rebalance(GOALS));
            case "create-database":
                return request ->
                        ok(admin.createDatabase(name(request), DatabaseDescriptor.EMPTY, false));
            case "drop-database":
                return request -> ok(admin.dropDatabase(name(request), true, false));
            case "create-table":
                return request -> ok(admin.createTable(namedTable(request), smallTable(), false));
            case "drop-table":
                return request -> ok(admin.dropTable(namedTable(request), true));
            case "create-partition":
                return request -> ok(admin.createPartition(path, namedPartition(request), false));
            case "drop-partition":
                return request -> ok(admin.dropPartition(path, namedPartition(request), true));
            default:
                throw new UnsupportedOperationException("the Fluss probe has no op " + op);
        }
    }

    private Table table() {
        if (table == null) {
            table = connection.getTable(path);
        }
        return table;
    }

    private CompletableFuture<Long> latestOffset(JsonNode request) {
        int bucket = request.get("bucket").asInt();
        OffsetSpec latest = new OffsetSpec.LatestSpec();
        ListOffsetsResult result =
                request.has("partition")
                        ? admin.listOffsets(
                                path, request.get("partition").asText(), List.of(bucket), latest)
                        : admin.listOffsets(path, List.of(bucket), latest);
        return result.bucketResult(bucket);
    }

    private static InternalRow row(JsonNode request) {
        long key = request.get("key").asLong();
        return request.has("partition")
                ? GenericRow.of(key, text(request, "value"), text(request, "partition"))
                : GenericRow.of(key, text(request, "value"));
    }

    private static InternalRow key(JsonNode request) {
        long key = request.get("key").asLong();
        return request.has("partition")
                ? GenericRow.of(key, text(request, "partition"))
                : GenericRow.of(key);
    }

    private static BinaryString text(JsonNode request, String field) {
        return BinaryString.fromString(request.get(field).asText());
    }

    private static String name(JsonNode request) {
        return request.get("name").asText();
    }

    private TablePath namedTable(JsonNode request) {
        return TablePath.of(path.getDatabaseName(), name(request));
    }

    private static PartitionSpec namedPartition(JsonNode request) {
        return new PartitionSpec(Map.of(PARTITION_COLUMN, name(request)));
    }

    private TableDescriptor smallTable() {
        Schema schema =
                Schema.newBuilder()
                        .column("k", DataTypes.BIGINT())
                        .column("v", DataTypes.STRING())
                        .primaryKey("k")
                        .build();
        return TableDescriptor.builder()
                .schema(schema)
                .distributedBy(1)
                .property("table.replication.factor", Integer.toString(replicas))
                .build();
    }

    private static CompletableFuture<ObjectNode> ok(CompletableFuture<?> result) {
        return result.thenApply(ignored -> Output.message("ok"));
    }

    private static ObjectNode value(InternalRow row) {
        String value = row == null ? null : row.getString(VALUE_COLUMN).toString();
        return Output.message("value").put("value", value);
    }
}
