apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: payments-dev, labels: {team: "Payments"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: payments-qa, labels: {team: "Payments"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: ledger, labels: {team: "Payments", pod-security.kubernetes.io/enforce: restricted}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: search, labels: {team: "search"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {team: "search"}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: tools, labels: {}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: payments-dev, name: leads}
  roleRef: {kind: ClusterRole, name: admin}
  subjects: [{kind: Group, name: leads}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: payments-qa, name: leads}
  roleRef: {kind: ClusterRole, name: admin}
  subjects: [{kind: Group, name: leads}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: ledger, name: leads}
  roleRef: {kind: ClusterRole, name: admin}
  subjects: [{kind: Group, name: leads}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: payments-dev, name: developers}
  roleRef: {kind: ClusterRole, name: edit}
  subjects: [{kind: Group, name: "%{devs}"}, {kind: ServiceAccount, name: ci}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: payments-qa, name: developers}
  roleRef: {kind: ClusterRole, name: edit}
  subjects: [{kind: Group, name: "%{devs}"}, {kind: ServiceAccount, name: ci}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: search, name: on-call}
  roleRef: {kind: ClusterRole, name: pager}
  subjects: [{kind: User, name: jo}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: search, name: all}
  roleRef: {kind: ClusterRole, name: view}
  subjects: [{kind: Group, name: "system:authenticated"}]
- apiVersion: v1
  kind: ResourceQuota
  metadata: {namespace: payments-dev, name: budget}
  spec: {hard: {pods: 1000}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {namespace: payments-qa, name: budget}
  spec: {hard: {pods: 1k}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {namespace: search, name: budget}
  spec: {hard: {pods: "1000"}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {namespace: ledger, name: own}
  spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {namespace: ledger, name: others}
  spec:
    podSelector: {matchLabels: {app: api}}
    ingress:
    - {from: [{namespaceSelector: {matchLabels: {team: search}}}], ports: [{port: 8080}]}
    - {from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: search}}}], ports: [{port: 53, protocol: UDP}]}
    # No block says the same as these.
    - {from: [{namespaceSelector: {matchLabels: {team: search}}, podSelector: {matchLabels: {app: web}}}]}
    - {from: [{namespaceSelector: {matchLabels: {team: search}}}], ports: [{port: metrics}]}
    - {from: [{namespaceSelector: {}}], ports: [{port: 9090}]}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {namespace: search, name: agent}
  spec: {template: {spec: {hostPID: true, containers: [{name: a, image: a}]}}}
