apiVersion: apps/v1
kind: StatefulSet
metadata: { name: zk-zookeeper }
spec:
  serviceName: zk
  selector: { matchLabels: { app.kubernetes.io/name: zookeeper } }
  template:
    metadata: { labels: { app.kubernetes.io/name: zookeeper } }
    spec:
      containers:
        - name: zookeeper
          image: apache/fluss:0.9.1-incubating
          command: [bin/zookeeper.sh]
          readinessProbe: { tcpSocket: { port: 2181 } }
