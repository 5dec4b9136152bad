import java.lang.reflect.Field;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.fluss.client.Connection;
import org.apache.fluss.rpc.messages.ApiMessage;
import org.apache.fluss.rpc.messages.CreateDatabaseRequest;
import org.apache.fluss.rpc.messages.CreatePartitionRequest;
import org.apache.fluss.rpc.messages.CreateTableRequest;
import org.apache.fluss.rpc.messages.DropDatabaseRequest;
import org.apache.fluss.rpc.messages.DropPartitionRequest;
import org.apache.fluss.rpc.messages.DropTableRequest;
import org.apache.fluss.rpc.messages.PbPartitionSpec;
import org.apache.fluss.shaded.netty4.io.netty.bootstrap.Bootstrap;
import org.apache.fluss.shaded.netty4.io.netty.buffer.ByteBuf;
import org.apache.fluss.shaded.netty4.io.netty.buffer.ByteBufUtil;
import org.apache.fluss.shaded.netty4.io.netty.channel.Channel;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelHandler;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelHandlerContext;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelInitializer;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelOutboundHandlerAdapter;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelPromise;

/**
 * Counts how often each create and drop leaves for a socket, and changes nothing.
 *
 * <p>An answer cannot tell who retried: the coordinator repeats its own writes to ZooKeeper, and
 * then says "already exists" to a create that the client sent once.
 */
final class Sends {
    /** Of a request: its length, its API key, its version and its id. */
    private static final int HEADER_BYTES = 12;

    private static final int API_KEY_AT = 4;

    private final Map<String, Integer> counts = new ConcurrentHashMap<>();
    private volatile boolean isWatching;

    static boolean counts(String op) {
        return op.startsWith("create-") || op.startsWith("drop-");
    }

    /** Call it before the connection's admin is fetched. A client that is built otherwise goes unwatched. */
    void watch(Connection connection) {
        try {
            Bootstrap sockets = (Bootstrap) field(field(connection, "rpcClient"), "bootstrap");
            ChannelHandler own = sockets.config().handler();
            sockets.handler(
                    new ChannelInitializer<Channel>() {
                        @Override
                        protected void initChannel(Channel channel) {
                            channel.pipeline().addLast(new Counter(), own);
                        }
                    });
            isWatching = true;
        } catch (ReflectiveOperationException | ClassCastException error) {
            System.err.println("cannot count what this client sends: " + error);
        }
    }

    /** How often an operation that has ended was sent. Empty if that is not known. */
    OptionalInt take(String op, String name) {
        if (!isWatching || !counts(op)) {
            return OptionalInt.empty();
        }
        Integer count = counts.remove(op + " " + name);
        return OptionalInt.of(count == null ? 0 : count);
    }

    private static Object field(Object owner, String name) throws ReflectiveOperationException {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }

    /** Its op and its name, or null for any other request. */
    private static String identify(ByteBuf frame) {
        switch (frame.getShort(frame.readerIndex() + API_KEY_AT)) {
            case 1001:
                return "create-database " + read(frame, new CreateDatabaseRequest()).getDatabaseName();
            case 1002:
                return "drop-database " + read(frame, new DropDatabaseRequest()).getDatabaseName();
            case 1005:
                return "create-table " + read(frame, new CreateTableRequest()).getTablePath().getTableName();
            case 1006:
                return "drop-table " + read(frame, new DropTableRequest()).getTablePath().getTableName();
            case 1036:
                return "create-partition " + name(read(frame, new CreatePartitionRequest()).getPartitionSpec());
            case 1037:
                return "drop-partition " + name(read(frame, new DropPartitionRequest()).getPartitionSpec());
            default:
                return null;
        }
    }

    private static <T extends ApiMessage> T read(ByteBuf frame, T request) {
        int start = frame.readerIndex() + HEADER_BYTES;
        request.parseFrom(ByteBufUtil.getBytes(frame, start, frame.writerIndex() - start));
        return request;
    }

    private static String name(PbPartitionSpec partition) {
        return partition.getPartitionKeyValueAt(0).getValue();
    }

    private final class Counter extends ChannelOutboundHandlerAdapter {
        @Override
        public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
            String request = message instanceof ByteBuf ? identify((ByteBuf) message) : null;
            if (request != null) {
                counts.merge(request, 1, Integer::sum);
            }
            context.write(message, promise);
        }
    }
}
