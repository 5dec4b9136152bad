import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.fluss.exception.ApiException;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/** Says what an exception means. It goes by class names, since not every client has each class. */
final class Errors {
    private static final Set<String> NAME_TAKEN =
            Set.of("DatabaseAlreadyExist", "TableAlreadyExist", "PartitionAlreadyExists");
    private static final int MAX_CAUSES = 10;

    private Errors() {}

    /** An error speaks only of the last attempt, so what it proves depends on how many were sent. */
    static ObjectNode answer(String op, Throwable error, OptionalInt sent) {
        String outermost = nameOf(causes(error).get(0));
        if (op.startsWith("create-") && NAME_TAKEN.contains(outermost)) {
            return sent.equals(OptionalInt.of(1))
                    ? describe("error", error).put("name", "AlreadyExists")
                    : Output.message("exists");
        }
        // A standby answers the request, and another kind of server is found out in the handshake.
        boolean refused =
                outermost.equals("NotCoordinatorLeader") && sent.equals(OptionalInt.of(1))
                        || outermost.equals("InvalidServerType") && sent.equals(OptionalInt.of(0));
        return describe("error", error).put("refused", refused);
    }

    /** The name is that of the deepest error in Fluss's own vocabulary, or else of the root. */
    static ObjectNode describe(String type, Throwable error) {
        haltIfProbeIsBroken(error);
        List<Throwable> causes = causes(error);
        Throwable telling =
                causes.stream()
                        .filter(ApiException.class::isInstance)
                        .reduce((outer, inner) -> inner)
                        .orElse(causes.get(causes.size() - 1));
        String message =
                causes.stream()
                        .map(cause -> cause.getClass().getSimpleName() + ": " + cause.getMessage())
                        .collect(Collectors.joining("; caused by "));
        return Output.message(type).put("name", nameOf(telling)).put("message", message);
    }

    /** A full heap or a jar that does not fit must not pass for a fault of the cluster. */
    static void haltIfProbeIsBroken(Throwable error) {
        for (Throwable cause : causes(error)) {
            if (cause instanceof OutOfMemoryError || cause instanceof LinkageError) {
                halt(error);
            }
        }
    }

    static void halt(Throwable error) {
        try {
            error.printStackTrace();
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    /** Outermost first, without the wrappers that futures add. */
    private static List<Throwable> causes(Throwable error) {
        List<Throwable> causes = new ArrayList<>();
        for (Throwable t = error; t != null && causes.size() < MAX_CAUSES; t = t.getCause()) {
            boolean wrapper = t instanceof CompletionException || t instanceof ExecutionException;
            if (!wrapper || t.getCause() == null) {
                causes.add(t);
            }
        }
        return causes;
    }

    private static String nameOf(Throwable error) {
        return error.getClass().getSimpleName().replaceFirst("(?<=.)Exception$", "");
    }
}
