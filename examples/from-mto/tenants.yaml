apiVersion: tenantoperator.stakater.com/v1beta3
kind: Tenant
metadata:
  name: payments
spec:
  quota: medium
  desc: 'Cards and "wallets"; costs go to ${ledger} at 100%{!}'
  accessControl:
    owners: { users: [owner@example.org], groups: [payments-leads] }
    editors: { users: [dev@example.org], groups: [payments-dev] }
    viewers: { users: [auditor@example.org], groups: [audit] }
  namespaces:
    withTenantPrefix: [dev, prod]
    withoutTenantPrefix: [ledger]
    onDeletePurgeNamespaces: true
    sandboxes: { enabled: true, private: true }
    metadata:
      common:
        labels: { cost-center: 0042, pci: yes }
        annotations: { example.org/contact: "#payments" }
      sandbox:
        labels: { expires: weekly }
        annotations: { example.org/user: "{{ TENANT.USERNAME }}" }
      specific:
        - namespaces: [payments-prod]
          labels: { tier: prod }
          annotations: { example.org/on-call: always }
  storageClasses: { allowed: [fast] }
  ingressClasses: { allowed: [] }
  podPriorityClasses: { allowed: ["", high] }
  imageRegistries: { allowed: [ghcr.io] }
  serviceAccounts: { denied: [builder] }
  hostValidationConfig:
    allowed: [pay.example.org, "*.cards.example.org"]
    allowedRegex: ^[a-z]+\.pay\.example\.org$
    denyWildcards: false
---
apiVersion: tenantoperator.stakater.com/v1beta2
kind: Tenant
metadata:
  name: search
spec:
  quota: medium
  owners: { users: [lead@example.org] }
  sandboxConfig: { enabled: false }
  onDelete: { cleanNamespaces: false, cleanAppProject: true }
  hibernation: { sleepSchedule: 0 20 * * *, wakeSchedule: 0 7 * * * }
  namespaces: { withTenantPrefix: [dev, build] }
  commonMetadata: { labels: { cost-center: "7" } }
  specificMetadata:
    - namespaces: [search-build]
      labels: { tier: ci }
  templateInstances:
    - spec:
        template: settings
        sync: true
        parameters: [{ name: LEVEL, value: debug }]
      selector:
        matchLabels: { stakater.com/kind: dev }
---
apiVersion: tenantoperator.stakater.com/v1beta1
kind: Tenant
metadata:
  name: wiki
spec:
  quota: medium
  editors: { groups: [writers] }
  namespaces: [prod]
