# A StatefulSet with the labels, ports and volumes of Fluss's Helm chart. Unlike the chart's, its
# servers advertise their addresses, since names hide the bugs of stale addresses.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: ROLE-server }
spec:
  serviceName: ROLE-server-hs
  replicas: REPLICAS
  selector: { matchLabels: { app.kubernetes.io/instance: fluss, app.kubernetes.io/component: ROLE } }
  template:
    metadata: { labels: { app.kubernetes.io/instance: fluss, app.kubernetes.io/component: ROLE } }
    spec:
      containers:
        - name: fluss
          image: apache/fluss:0.9.1-incubating
          env:
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          ports: [{ name: internal, containerPort: 9123 }, { name: client, containerPort: 9124 }]
          command:
            - sh
            - -c
            - |
              cat > conf/server.yaml <<END
              zookeeper.address: zk-zookeeper-0.zk.test.svc.cluster.local:2181
              data.dir: /tmp/fluss/data
              remote.data.dir: /tmp/fluss/remote-data
              metrics.reporters: prometheus
              internal.listener.name: INTERNAL
              bind.listeners: INTERNAL://$IP:9123, CLIENT://$IP:9124
              tablet-server.id: ${POD##*-}
              END
              exec bin/ROLE-server.sh start-foreground
          readinessProbe: { tcpSocket: { port: 9124 } }
          volumeMounts: [{ name: data, mountPath: /tmp/fluss/data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
