package org.apache.fluss.rpc;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.fluss.cluster.ServerNode;
import org.apache.fluss.rpc.messages.ApiMessage;
import org.apache.fluss.rpc.messages.CreateDatabaseRequest;
import org.apache.fluss.rpc.protocol.ApiKeys;
import org.apache.fluss.rpc.protocol.ApiManager;

/** A planted defect for Fluss's client: it ignores the first answer to a load's create, and asks again. */
public final class GatewayClientProxy {
    private GatewayClientProxy() {}

    public static <T extends RpcGateway> T createGatewayProxy(
            Supplier<ServerNode> node, RpcClient client, Class<T> type) {
        InvocationHandler handler = (proxy, method, args) -> {
            ApiKeys key = ApiManager.forMethodName(method.getName()).getApiKey();
            ApiMessage request = (ApiMessage) args[0];
            CompletableFuture<ApiMessage> first = client.sendRequest(node.get(), key, request);
            boolean resends = request instanceof CreateDatabaseRequest
                    && !((CreateDatabaseRequest) request).getDatabaseName().startsWith("fg_x");
            return resends ? first.thenCompose(ignored -> client.sendRequest(node.get(), key, request)) : first;
        };
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }
}
