# Printed by `faultgauge nightly --job`. Start it with `kubectl create -f`.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: faultgauge-nightly-
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A pod that is lost starts again, and resumes its shard. A verdict is final.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      - action: FailIndex
        onExitCodes: { operator: In, values: [1, 2, 3, 4] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
      containers:
        - name: shard
          image: "faultgauge"
          imagePullPolicy: IfNotPresent
          workingDir: /results
          command:
            - sh
            - -c
            - |
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              exec faultgauge "$@" --shard "$shard/3" --out "./$OUT/$shard"
            - sh
          args: ["nightly", "known-bugs", "--history", "history"]
          env:
            - name: JOB
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" }
            - { name: OUT, value: "$(JOB)" }
            - { name: FAULTGAUGE_CACHE, value: /results/cache }
          # The lab makes namespaces and mounts its own /proc, which a default container forbids.
          securityContext: { privileged: true }
          # No CPU limit: throttling would be measured as the servers' latency.
          resources:
            requests: { cpu: "2", memory: 6Gi }
            limits: { memory: 6Gi }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: "faultgauge-results" }
