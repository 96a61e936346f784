# What bench needs, given to an account named servebench in the namespace servebench.
# For another namespace: sed 's/namespace: servebench/namespace: perf/' deploy/rbac.yaml | kubectl apply -f -
# For a person, add a User or a Group to the subjects of both bindings.
#
# The pods that bench starts never talk to the API server, and need no role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: servebench
  namespace: servebench
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: servebench
  namespace: servebench
rules:
  # The run's hold on its name; patch renews its expiry.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get, list, patch, delete]
  # Secrets carry keys and the runner's link; patch renews them.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, get, list, delete]
  # patch, here and on InferenceServices, is for bench deactivate.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, get, list, patch, delete]
  # patch renews the deadline, past which the cluster frees the cards.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods, events, resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log, persistentvolumeclaims, serviceaccounts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: servebench
  namespace: servebench
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: servebench}
subjects:
  - {kind: ServiceAccount, name: servebench, namespace: servebench}
---
# Optional. Without it, a missing card is found by the scheduler and not before the run.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: servebench-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # Tells that a node which is missing may yet come.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: servebench-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: servebench-nodes}
subjects:
  - {kind: ServiceAccount, name: servebench, namespace: servebench}
