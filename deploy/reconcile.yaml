# `tenancy reconcile --watch`, for those who do not use the integration config's `reconcile` block.
# Put in your image, and apply this after the first `terraform apply`, which makes tenancy-system.
# Then, and whenever the features in use change:
#   tenancy rbac --for reconcile --service-account tenancy-system/reconcile | kubectl apply -f -
# Made by `cargo xtask docs`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenancy:reconcile
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - create
  - update
- apiGroups:
  - ""
  resources:
  - resourcequotas
  - limitranges
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - clusterroles
  - clusterrolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - admin
  - edit
  - view
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - tenancy.tf
  resources:
  - tenants
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - tenancy.tf
  resources:
  - quotas
  - workspaces
  - integrationconfigs
  - templates
  - templateinstances
  - policies
  verbs:
  - get
  - list
- apiGroups:
  - tenancy.tf
  resources:
  - integrationconfigs
  verbs:
  - watch
- apiGroups:
  - tenancy.tf
  resources:
  - ledgers
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - tenancy.tf
  resources:
  - tenants/namespaces
  verbs:
  - confined
  - label
  - own
  - request
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - tenancy-reservations
  resources:
  - validatingadmissionpolicies
  verbs:
  - get
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenancy:reconcile
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenancy:reconcile
subjects:
- kind: ServiceAccount
  name: reconcile
  namespace: tenancy-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reconcile
  namespace: tenancy-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reconcile
  namespace: tenancy-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reconcile
  namespace: tenancy-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reconcile
subjects:
- kind: ServiceAccount
  name: reconcile
  namespace: tenancy-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenancy:metrics
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reconcile
  namespace: tenancy-system
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: tenancy.tf/tenant
          operator: DoesNotExist
    ports:
    - port: metrics
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tenancy-reconcile
  policyTypes:
  - Ingress
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reconcile
  namespace: tenancy-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tenancy-reconcile
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tenancy-reconcile
    spec:
      containers:
      - args:
        - reconcile
        - --watch
        - --in-cluster
        - --health=0.0.0.0:8080
        env:
        - name: TOKIO_WORKER_THREADS
          value: "2"
        image: registry.example.org/tenancy
        livenessProbe:
          httpGet:
            path: /healthz
            port: 8080
        name: reconcile
        ports:
        - containerPort: 8080
          name: metrics
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: 8080
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: charts
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: reconcile
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: tenancy-reconcile
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: charts
