# Input for `tenancy convert --adopt`: a Capsule Tenant, and its namespaces.
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata:
  name: payments
spec:
  owners:
    - { kind: Group, name: payments-leads }
    - { kind: ServiceAccount, name: "system:serviceaccount:ci:deployer", clusterRoles: [edit] }
  additionalRoleBindings:
    - clusterRoleName: view
      subjects:
        - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: auditors }
  namespaceOptions:
    quota: 4
    additionalMetadata:
      labels: { cost-centre: "4711" }
  resourceQuotas:
    scope: Tenant
    items:
      - hard: { requests.cpu: 8 }
      - hard: { pods: 40 }
  limitRanges:
    items:
      - limits:
          - { type: Container, defaultRequest: { cpu: 100m } }
  networkPolicies:
    items:
      - podSelector: {}
        ingress:
          - from:
              - namespaceSelector:
                  matchLabels: { capsule.clastix.io/tenant: payments }
  containerRegistries:
    allowed: [ghcr.io]
  imagePullPolicies: [Always]
  nodeSelector: { pool: payments }
  priorityClasses:
    allowed: [batch]
  ingressOptions:
    allowedHostnames:
      allowed: [pay.example.org]
  serviceOptions:
    allowedServices: { nodePort: false }
    externalIPs:
      allowed: [192.0.2.10/32]
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments-prod
  labels: { capsule.clastix.io/tenant: payments }
