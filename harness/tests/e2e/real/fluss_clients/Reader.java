import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.lookup.Lookuper;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.GenericRow;

/** Takes an endpoint and the tables of the first loads, and looks up keys that each preloaded. */
public final class Reader {
    private static final int KEYS = 20;
    /** Preloaded keys are numbered like those of a load this many places further on. */
    private static final long PRELOADED = 128;

    private Reader() {}

    public static void main(String[] args) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("bootstrap.servers", args[0]);
        settings.setString("client.lookup.batch-timeout", "1ms");
        Connection connection = ConnectionFactory.createConnection(settings);
        for (int load = 0; load < args.length - 1; load++) {
            Table table = connection.getTable(TablePath.of("faultgauge", args[load + 1]));
            Lookuper rows = table.newLookup().createLookuper();
            int found = 0;
            for (long key = 0; key < KEYS; key++) {
                found += rows.lookup(GenericRow.of(((PRELOADED + load) << 40) + key)).get().getRowList().size();
            }
            Object format = table.getTableInfo().getTableConfig().getDataLakeFormat().orElse(null);
            System.out.println(format + ": " + found + " of " + KEYS);
        }
        // Closing the connection would take seconds.
        Runtime.getRuntime().halt(0);
    }
}
