apiVersion: v1
kind: ConfigMap
metadata: { name: NAME }
data: { server.conf: "listen: 0.0.0.0:8000\nmood: calm" }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: NAME }
spec:
  serviceName: NAME
  replicas: 3
  selector: { matchLabels: { app: NAME } }
  template:
    metadata: { labels: { app: NAME, kind: shelf } }
    spec:
      containers:
        - name: server
          image: shelf:1
          workingDir: /conf
          command: [python3, -BS, /opt/shelf.py]
          env: [{ name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }]
          readinessProbe: { tcpSocket: { port: 8000 } }
          volumeMounts:
            - { name: conf, mountPath: /conf }
            - { name: data, mountPath: /data }
            - { name: shared, mountPath: /shared }
      volumes:
        - { name: conf, configMap: { name: NAME } }
        - { name: shared, persistentVolumeClaim: { claimName: shared } }
        - { name: data, DATA }
