# A suite in three shards: kubectl create -f deploy/job.yaml. See docs/nightly.md.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: faultgauge-
spec:
  completionMode: Indexed
  completions: 3 # and the /3 of --shard below
  parallelism: 3
  activeDeadlineSeconds: 7200
  # A pod that is evicted starts again, and resumes its shard. A verdict is final.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes: { operator: In, values: [1, 2, 3, 4] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
      containers:
        - name: shard
          image: faultgauge # built from deploy/Dockerfile, under the name that your registry gives it
          imagePullPolicy: IfNotPresent
          command: [sh, -c]
          args:
            - |
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              exec faultgauge nightly "$SUITE" --shard "$shard/3" \
                --out "/results/$JOB/$shard" --history /results/history
          env:
            - { name: SUITE, value: known-bugs }
            - { name: FAULTGAUGE_CACHE, value: /results/cache }
            - name: JOB
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" }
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
          persistentVolumeClaim: { claimName: faultgauge-results } # ReadWriteMany
