import java.util.concurrent.TimeUnit;
import org.apache.fluss.shaded.netty4.io.netty.channel.EventLoop;
import org.apache.fluss.shaded.netty4.io.netty.util.concurrent.FastThreadLocalThread;
import org.apache.fluss.shaded.netty4.io.netty.util.internal.InternalThreadLocalMap;

/**
 * Stops the network threads of a connection that cannot be closed.
 *
 * <p>When a connection fails to bootstrap, Fluss leaves its event loops running and returns no
 * handle on them. A control client would leak one for each second of an outage. The only way to a
 * loop is through its thread, where Netty keeps it in a thread-local slot.
 */
final class EventLoops {
    private EventLoops() {}

    static void stopAllIn(ThreadGroup group) {
        Thread[] threads = new Thread[2 * group.activeCount()];
        group.enumerate(threads);
        for (Thread thread : threads) {
            if (thread instanceof FastThreadLocalThread) {
                stop(((FastThreadLocalThread) thread).threadLocalMap());
            }
        }
    }

    private static void stop(InternalThreadLocalMap slots) {
        for (int i = 0; slots != null && i <= InternalThreadLocalMap.lastVariableIndex(); i++) {
            Object slot = slots.indexedVariable(i);
            if (slot instanceof EventLoop) {
                ((EventLoop) slot).parent().shutdownGracefully(0, 1, TimeUnit.SECONDS);
            }
        }
    }
}
