import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.DataGetters;
import org.apache.fluss.row.Decimal;
import org.apache.fluss.row.GenericArray;
import org.apache.fluss.row.GenericMap;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalArray;
import org.apache.fluss.row.InternalMap;
import org.apache.fluss.row.TimestampLtz;
import org.apache.fluss.row.TimestampNtz;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.fluss.types.DataType;
import org.apache.fluss.types.DataTypeChecks;

/** Rows between the driver protocol's JSON and the client's classes. */
final class Cells {
    private static final JsonNodeFactory JSON = JsonNodeFactory.instance;
    private static final long NANOS_IN_A_MILLI = 1_000_000;

    private Cells() {}

    /** A request for the usual table has its cells as fields. */
    static GenericRow ofRequest(DataType type, JsonNode request) {
        if (request.has("row")) {
            return row(type, request.get("row"));
        }
        long key = request.get("key").asLong();
        BinaryString value = BinaryString.fromString(request.path("value").textValue());
        return request.has("partition")
                ? GenericRow.of(key, value, BinaryString.fromString(request.get("partition").asText()))
                : GenericRow.of(key, value);
    }

    static GenericRow row(DataType type, JsonNode cells) {
        List<DataType> types = type.getChildren();
        GenericRow row = new GenericRow(types.size());
        for (int i = 0; i < types.size(); i++) {
            row.setField(i, value(types.get(i), cells.get(i)));
        }
        return row;
    }

    static ArrayNode json(DataType type, DataGetters row) {
        List<DataType> types = type.getChildren();
        ArrayNode cells = JSON.arrayNode();
        for (int i = 0; i < types.size(); i++) {
            cells.add(cell(types.get(i), row, i));
        }
        return cells;
    }

    private static Object value(DataType type, JsonNode cell) {
        if (cell.isNull()) {
            return null;
        }
        switch (type.getTypeRoot()) {
            case BOOLEAN:
                return cell.asBoolean();
            case TINYINT:
                return (byte) cell.asInt();
            case SMALLINT:
                return (short) cell.asInt();
            case BIGINT:
                return cell.asLong();
            case FLOAT:
                return cell.floatValue();
            case DOUBLE:
                return cell.asDouble();
            case DECIMAL:
                int scale = DataTypeChecks.getScale(type);
                BigDecimal number = new BigDecimal(new BigInteger(cell.asText()), scale);
                return Decimal.fromBigDecimal(number, DataTypeChecks.getPrecision(type), scale);
            case CHAR:
            case STRING:
                return BinaryString.fromString(cell.asText());
            case BINARY:
            case BYTES:
                return unhex(cell.asText());
            case TIMESTAMP_WITHOUT_TIME_ZONE:
                return TimestampNtz.fromMillis(cell.asLong() / NANOS_IN_A_MILLI, nanos(cell));
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
                return TimestampLtz.fromEpochMillis(cell.asLong() / NANOS_IN_A_MILLI, nanos(cell));
            case ARRAY:
                Object[] elements = new Object[cell.size()];
                for (int i = 0; i < elements.length; i++) {
                    elements[i] = value(type.getChildren().get(0), cell.get(i));
                }
                return new GenericArray(elements);
            case MAP:
                Map<Object, Object> entries = new LinkedHashMap<>();
                for (JsonNode pair : cell) {
                    GenericRow entry = row(type, pair);
                    entries.put(entry.getField(0), entry.getField(1));
                }
                return new GenericMap(entries);
            case ROW:
                return row(type, cell);
            default:
                return cell.asInt();
        }
    }

    private static JsonNode cell(DataType type, DataGetters from, int i) {
        if (from.isNullAt(i)) {
            return JSON.nullNode();
        }
        ArrayNode list = JSON.arrayNode();
        switch (type.getTypeRoot()) {
            case BOOLEAN:
                return JSON.booleanNode(from.getBoolean(i));
            case TINYINT:
                return JSON.numberNode(from.getByte(i));
            case SMALLINT:
                return JSON.numberNode(from.getShort(i));
            case BIGINT:
                return JSON.numberNode(from.getLong(i));
            case FLOAT:
                return JSON.numberNode((double) from.getFloat(i));
            case DOUBLE:
                return JSON.numberNode(from.getDouble(i));
            case DECIMAL:
                Decimal decimal = from.getDecimal(i, DataTypeChecks.getPrecision(type), DataTypeChecks.getScale(type));
                return JSON.textNode(decimal.toBigDecimal().unscaledValue().toString());
            case CHAR:
                return JSON.textNode(from.getChar(i, DataTypeChecks.getLength(type)).toString());
            case STRING:
                return JSON.textNode(from.getString(i).toString());
            case BINARY:
                return JSON.textNode(hex(from.getBinary(i, DataTypeChecks.getLength(type))));
            case BYTES:
                return JSON.textNode(hex(from.getBytes(i)));
            case TIMESTAMP_WITHOUT_TIME_ZONE:
                TimestampNtz plain = from.getTimestampNtz(i, DataTypeChecks.getPrecision(type));
                return JSON.numberNode(plain.getMillisecond() * NANOS_IN_A_MILLI + plain.getNanoOfMillisecond());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
                TimestampLtz local = from.getTimestampLtz(i, DataTypeChecks.getPrecision(type));
                return JSON.numberNode(local.getEpochMillisecond() * NANOS_IN_A_MILLI + local.getNanoOfMillisecond());
            case ARRAY:
                InternalArray array = from.getArray(i);
                for (int at = 0; at < array.size(); at++) {
                    list.add(cell(type.getChildren().get(0), array, at));
                }
                return list;
            case MAP:
                InternalMap map = from.getMap(i);
                for (int at = 0; at < map.size(); at++) {
                    list.addArray()
                            .add(cell(type.getChildren().get(0), map.keyArray(), at))
                            .add(cell(type.getChildren().get(1), map.valueArray(), at));
                }
                return list;
            case ROW:
                return json(type, from.getRow(i, type.getChildren().size()));
            default:
                return JSON.numberNode(from.getInt(i));
        }
    }

    private static int nanos(JsonNode timestamp) {
        return (int) (timestamp.asLong() % NANOS_IN_A_MILLI);
    }

    private static byte[] unhex(String text) {
        byte[] bytes = new byte[text.length() / 2];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) Integer.parseInt(text, 2 * i, 2 * i + 2, 16);
        }
        return bytes;
    }

    private static String hex(byte[] bytes) {
        StringBuilder text = new StringBuilder();
        for (byte one : bytes) {
            text.append(Character.forDigit(one >> 4 & 15, 16)).append(Character.forDigit(one & 15, 16));
        }
        return text.toString();
    }
}
