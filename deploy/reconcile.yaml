# `tenancy reconcile --watch`. Apply it after the first `terraform apply`, which makes tenancy-system.
# For templates, custom roles, operators, bindings, pools and previews, add:
#   tenancy rbac --for reconcile --service-account tenancy-system/reconcile | kubectl apply -f -
apiVersion: v1
kind: ServiceAccount
metadata: { name: reconcile, namespace: tenancy-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: "tenancy:reconcile" }
# It cannot delete a namespace. It holds all that the ClusterRoles of tenants grant, so it can write
# those without `escalate`.
# These rules are made by `cargo xtask docs`.
rules:
  - apiGroups: [""]
    resources: ["namespaces"]
    verbs: ["get", "list", "watch", "create", "update"]
  - apiGroups: [""]
    resources: ["resourcequotas", "limitranges"]
    verbs: ["get", "list", "watch", "create", "update", "delete"]
  - apiGroups: ["networking.k8s.io"]
    resources: ["networkpolicies"]
    verbs: ["get", "list", "watch", "create", "update", "delete"]
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: ["rolebindings", "clusterroles", "clusterrolebindings"]
    verbs: ["get", "list", "watch", "create", "update", "delete"]
  - apiGroups: ["rbac.authorization.k8s.io"]
    resourceNames: ["admin", "edit", "view"]
    resources: ["clusterroles"]
    verbs: ["bind"]
  - apiGroups: ["tenancy.tf"]
    resources: ["tenants"]
    verbs: ["get", "list", "watch", "update"]
  - apiGroups: ["tenancy.tf"]
    resources: ["quotas", "integrationconfigs", "templates", "templateinstances", "policies"]
    verbs: ["get", "list"]
  - apiGroups: ["authentication.k8s.io"]
    resources: ["tokenreviews"]
    verbs: ["create"]
  - apiGroups: ["authorization.k8s.io"]
    resources: ["subjectaccessreviews"]
    verbs: ["create"]
  - apiGroups: ["tenancy.tf"]
    resources: ["tenants/namespaces"]
    verbs: ["confined", "label", "own", "request"]
  - apiGroups: ["admissionregistration.k8s.io"]
    resourceNames: ["tenancy-reservations"]
    resources: ["validatingadmissionpolicies"]
    verbs: ["get"]
  - apiGroups: ["storage.k8s.io"]
    resources: ["storageclasses"]
    verbs: ["get", "list", "watch"]
  - apiGroups: ["networking.k8s.io"]
    resources: ["ingressclasses"]
    verbs: ["get", "list", "watch"]
  - apiGroups: ["scheduling.k8s.io"]
    resources: ["priorityclasses"]
    verbs: ["get", "list", "watch"]
  - apiGroups: ["node.k8s.io"]
    resources: ["runtimeclasses"]
    verbs: ["get", "list", "watch"]
  - apiGroups: ["gateway.networking.k8s.io"]
    resources: ["gatewayclasses"]
    verbs: ["get", "list", "watch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: "tenancy:reconcile" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "tenancy:reconcile" }
subjects: [{ kind: ServiceAccount, name: reconcile, namespace: tenancy-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: reconcile, namespace: tenancy-system }
rules:
  # The lead, and the lock of each tenant.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # The sensitive arguments of records.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: reconcile, namespace: tenancy-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: reconcile }
subjects: [{ kind: ServiceAccount, name: reconcile, namespace: tenancy-system }]
---
# Bind this to whoever may read /metrics, which has every tenant's quotas and costs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: "tenancy:metrics" }
rules: [{ nonResourceURLs: [/metrics], verbs: [get] }]
---
# No tenant's pod can connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: reconcile, namespace: tenancy-system }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: tenancy-reconcile }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions: [{ key: tenancy.tf/tenant, operator: DoesNotExist }]
      ports: [{ port: metrics }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: reconcile, namespace: tenancy-system }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: tenancy-reconcile }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tenancy-reconcile }
    spec:
      serviceAccountName: reconcile
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: reconcile
          image: registry.example.org/tenancy # Build it with deploy/Dockerfile.
          args: [reconcile, --watch, --in-cluster, "--health=0.0.0.0:8080"]
          ports: [{ name: metrics, containerPort: 8080 }]
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
          readinessProbe:
            httpGet: { path: /readyz, port: 8080 }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: charts, mountPath: /tmp }]
      volumes: [{ name: charts, emptyDir: {} }]
