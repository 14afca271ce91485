apiVersion: tenantoperator.stakater.com/v1beta1
kind: IntegrationConfig
metadata:
  name: tenant-operator-config
  namespace: multi-tenant-operator
spec:
  components: { console: true }
  accessControl:
    rbac:
      tenantRoles:
        default:
          owner: { clusterRoles: [admin] }
        custom:
          - labelSelector:
              matchExpressions: [{ key: stakater.com/kind, operator: In, values: [prod] }]
            editor: { clusterRoles: [view] }
    privileged:
      namespaces: [^platform$]
      serviceAccounts: ["^system:serviceaccount:argocd:.*"]
      users: [""]
      groups: [cluster-admins]
  metadata:
    namespaces: { labels: { monitored: "true" } }
  tenantPolicies:
    network: { disableIntraTenantNetworking: true, disableNodePortServices: true }
---
apiVersion: tenantoperator.stakater.com/v1beta1
kind: Quota
metadata:
  name: medium
spec:
  resourcequota:
    hard: { requests.cpu: 10, pods: "100" }
  limitrange:
    limits:
      - type: Container
        defaultRequest: { cpu: 100m }
