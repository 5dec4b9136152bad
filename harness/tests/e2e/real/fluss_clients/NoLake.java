import java.lang.reflect.Proxy;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.lake.lakestorage.LakeCatalog;
import org.apache.fluss.lake.lakestorage.LakeStorage;
import org.apache.fluss.lake.lakestorage.LakeStoragePlugin;

/** A cluster with `datalake.format` starts only with a plugin. No table is tiered, so it has nothing to do. */
public final class NoLake implements LakeStoragePlugin {
    @Override
    public String identifier() {
        return "iceberg";
    }

    @Override
    public LakeStorage createLakeStorage(Configuration settings) {
        return answering(LakeStorage.class, answering(LakeCatalog.class, null));
    }

    private static <T> T answering(Class<T> type, Object answer) {
        Class<?>[] types = {type};
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), types, (proxy, method, args) -> answer));
    }
}
