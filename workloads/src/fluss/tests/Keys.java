import java.util.HexFormat;
import java.util.List;
import org.apache.fluss.bucketing.BucketingFunction;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.config.TableConfig;
import org.apache.fluss.metadata.DataLakeFormat;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.encode.KeyEncoder;
import org.apache.fluss.types.DataTypes;
import org.apache.fluss.types.RowType;

/**
 * Prints a format, a key, its bytes, and its bucket of 3, 64 and 9973, as Fluss's client has them:
 * {@code java -cp fluss-client-1.0.0.jar Keys.java > keys.txt}.
 */
public final class Keys {
    private static final long[] KEYS = {
        0, 1, 127, 300, 70_000, 1L << 31, 1_000_000_000_000L, (3L << 40) + 5, (1L << 53) - 1
    };

    private Keys() {}

    public static void main(String[] args) {
        print(null);
        for (DataLakeFormat format : DataLakeFormat.values()) {
            print(format);
        }
    }

    private static void print(DataLakeFormat format) {
        Configuration table = new Configuration();
        table.setString("table.kv.format-version", "2");
        if (format != null) {
            table.setString("table.datalake.format", format.toString());
        }
        RowType type = RowType.builder().field("k", DataTypes.BIGINT()).build();
        List<String> columns = List.of("k");
        KeyEncoder stored = KeyEncoder.ofPrimaryKeyEncoder(type, columns, new TableConfig(table), true);
        KeyEncoder hashed = KeyEncoder.ofBucketKeyEncoder(type, columns, format);
        for (long key : KEYS) {
            GenericRow row = GenericRow.of(key);
            String bytes = HexFormat.of().formatHex(stored.encodeKey(row));
            System.out.print((format == null ? "none" : format) + " " + key + " " + bytes);
            for (int buckets : new int[] {3, 64, 9973}) {
                System.out.print(" " + BucketingFunction.of(format).bucketing(hashed.encodeKey(row), buckets));
            }
            System.out.println();
        }
    }
}
