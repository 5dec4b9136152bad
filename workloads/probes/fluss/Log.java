import java.io.OutputStream;
import java.io.PrintStream;

/**
 * What the library prints, which goes to standard error. Closing a client by force makes the library
 * warn, and those warnings would be reported as news although they are the probe's own doing.
 */
final class Log extends OutputStream {
    private static final ThreadLocal<Boolean> MUTED = ThreadLocal.withInitial(() -> false);

    private Log() {}

    static PrintStream stream() {
        return new PrintStream(new Log(), true);
    }

    /** Drops what the library prints on the thread that runs this. */
    static Runnable muted(Runnable body) {
        return () -> {
            MUTED.set(true);
            body.run();
        };
    }

    @Override
    public void write(int value) {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        if (!MUTED.get()) {
            System.err.write(bytes, offset, length);
        }
    }
}
