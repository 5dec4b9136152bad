# The least rights for attaching to a cluster: kubectl --namespace NAME apply -f deploy/rbac.yaml
# Remove the rules of the faults that you do not use. See docs/kubernetes.md.
apiVersion: v1
kind: ServiceAccount
metadata: { name: faultgauge }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: faultgauge }
rules:
  # Every run looks for the opt-in label, follows the pods, and keeps a journal.
  - { apiGroups: [""], resources: [namespaces, pods/log], verbs: [get] }
  - { apiGroups: [""], resources: [pods, events], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [list] }
  - { apiGroups: [""], resources: [configmaps], verbs: [create] }
  - { apiGroups: [""], resources: [configmaps], verbs: [get, update, delete], resourceNames: [faultgauge-journal] }
  # kill and wipe. rolling-restart and scale need it too, for a pod that their change has left broken.
  - { apiGroups: [""], resources: [pods], verbs: [delete] }
  # evict
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
  # rolling-restart and scale
  - { apiGroups: [apps], resources: [statefulsets], verbs: [get, update] }
  # rolling-restart with `config`
  - { apiGroups: [""], resources: [configmaps], verbs: [get] }
  # partition, delay, loss and bandwidth
  - { apiGroups: [chaos-mesh.org], resources: [networkchaos], verbs: [create, get, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: faultgauge }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: faultgauge }
subjects: [{ kind: ServiceAccount, name: faultgauge }]
