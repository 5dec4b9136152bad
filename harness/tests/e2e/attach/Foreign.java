import java.util.List;
import java.util.TreeSet;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.lookup.Lookuper;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.types.DataTypes;

/** Somebody else's data, under the very names and keys that a run in the lab would use. */
public final class Foreign {
    private static final TablePath PATH = TablePath.of("faultgauge", "orders");
    private static final long ROWS = 3;

    private Foreign() {}

    /** Takes an endpoint, and `fill` or `show`. Either way it prints what the cluster holds. */
    public static void main(String[] args) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("bootstrap.servers", args[0]);
        Connection connection = ConnectionFactory.createConnection(settings);
        if (args[1].equals("fill")) {
            fill(connection);
        }
        show(connection);
        // Closing the connection would take seconds.
        Runtime.getRuntime().halt(0);
    }

    private static void fill(Connection connection) throws Exception {
        Schema schema =
                Schema.newBuilder()
                        .column("k", DataTypes.BIGINT())
                        .column("v", DataTypes.STRING())
                        .primaryKey("k")
                        .build();
        TableDescriptor table = TableDescriptor.builder().schema(schema).distributedBy(1).build();
        Admin admin = connection.getAdmin();
        admin.createDatabase(PATH.getDatabaseName(), DatabaseDescriptor.EMPTY, false).get();
        admin.createTable(PATH, table, false).get();
        UpsertWriter writer = connection.getTable(PATH).newUpsert().createWriter();
        for (long key = 0; key < ROWS; key++) {
            writer.upsert(GenericRow.of(key, BinaryString.fromString("theirs"))).get();
        }
    }

    private static void show(Connection connection) throws Exception {
        Admin admin = connection.getAdmin();
        for (String database : new TreeSet<>(admin.listDatabases().get())) {
            System.out.println(database + " " + new TreeSet<>(admin.listTables(database).get()));
        }
        Lookuper rows = connection.getTable(PATH).newLookup().createLookuper();
        for (long key = 0; key < ROWS; key++) {
            System.out.println(rows.lookup(GenericRow.of(key)).get().getSingletonRow().getString(1));
        }
        OffsetSpec latest = new OffsetSpec.LatestSpec();
        long changes = admin.listOffsets(PATH, List.of(0), latest).bucketResult(0).get();
        System.out.println("changes " + changes);
    }
}
