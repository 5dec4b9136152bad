import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.admin.ListOffsetsResult;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.lookup.Lookup;
import org.apache.fluss.client.lookup.Lookuper;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.cluster.rebalance.GoalType;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.fluss.types.DataTypes;
import org.apache.fluss.types.RowType;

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

    /** They are no calls: a {@link Scanner} serves them. */
    static final Set<String> SCANS = Set.of("scan", "changelog");

    static final Set<String> BY_KEY = Set.of("put", "update", "delete", "append", "lookup", "prefix-lookup");

    private static final String USUAL_DATABASE = "faultgauge";
    private static final List<GoalType> GOALS =
            List.of(GoalType.REPLICA_DISTRIBUTION, GoalType.LEADER_DISTRIBUTION);

    private final Connection connection;
    private final TablePath path;
    private final int replicas;
    private final String firstPartition;
    private final JsonNode schema;
    private Table table;
    private Admin admin;

    private Calls(Connection connection, JsonNode data) {
        this.connection = connection;
        this.path = data.isNull() ? null : path(data);
        this.replicas = data.path("replicas").asInt();
        this.firstPartition = data.path("partitions").path(0).textValue();
        this.schema = data.path("schema");
    }

    static TablePath path(JsonNode data) {
        String database = data.path("database").asText(USUAL_DATABASE);
        return TablePath.of(database, data.get("name").asText());
    }

    static Map<String, Call> prepare(Connection connection, Supplier<Connection> another, JsonNode open) {
        Calls calls = new Calls(connection, open.get("data"));
        Map<String, Call> byOp = new HashMap<>();
        List<String> ops = Settings.texts(open.get("ops"));
        for (String op : ops) {
            // The writers of one connection cannot mix whole rows with parts of rows.
            if (op.equals("update") && (ops.contains("put") || ops.contains("delete"))) {
                byOp.put(op, new Calls(another.get(), open.get("data")).prepare(op));
            } else if (!SCANS.contains(op)) {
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
            case "update":
                int[] columns = Settings.texts(schema.get("update_columns")).stream().mapToInt(Integer::parseInt).toArray();
                UpsertWriter updater = table().newUpsert().partialUpdate(columns).createWriter();
                return request -> ok(updater.upsert(row(request)));
            case "delete":
                UpsertWriter deleter = table().newUpsert().createWriter();
                return request -> ok(deleter.delete(row(request)));
            case "append":
                AppendWriter appender = table().newAppend().createWriter();
                return request -> ok(appender.append(row(request)));
            case "lookup":
                return lookUp(table().newLookup(), table().getTableInfo().getPrimaryKeys());
            case "prefix-lookup":
                TableInfo info = table().getTableInfo();
                List<String> prefix = new ArrayList<>(info.getPartitionKeys());
                prefix.addAll(info.getBucketKeys());
                return lookUp(table().newLookup().lookupBy(prefix), prefix);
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
            case "row-count":
                return request -> admin.getTableStats(path).thenApply(stats -> count(stats.getRowCount()));
            case "server-nodes":
                return request -> ok(admin.getServerNodes());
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

    private GenericRow row(JsonNode request) {
        return Cells.ofRequest(table().getTableInfo().getRowType(), request);
    }

    private Call lookUp(Lookup lookup, List<String> names) {
        Lookuper lookuper = lookup.createLookuper();
        RowType type = table().getTableInfo().getRowType();
        return request -> {
            GenericRow row = row(request);
            Object[] key = names.stream().map(name -> row.getField(type.getFieldIndex(name))).toArray();
            return lookuper.lookup(GenericRow.of(key)).thenApply(result -> found(type, result.getRowList()));
        };
    }

    private static String name(JsonNode request) {
        return request.get("name").asText();
    }

    private TablePath namedTable(JsonNode request) {
        return TablePath.of(path.getDatabaseName(), name(request));
    }

    private PartitionSpec namedPartition(JsonNode request) {
        JsonNode column = schema.path("columns").path(schema.path("partition_key").asInt());
        return new PartitionSpec(Map.of(column.path("name").asText("p"), name(request)));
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

    private static ObjectNode found(RowType type, List<InternalRow> rows) {
        ObjectNode answer = Output.message("found");
        ArrayNode all = answer.putArray("rows");
        rows.forEach(row -> all.add(Cells.json(type, row)));
        return answer;
    }

    private static ObjectNode count(long rows) {
        return Output.message("value").put("value", Long.toString(rows));
    }
}
