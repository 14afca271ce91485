apiVersion: tenantoperator.stakater.com/v1alpha1
kind: Template
metadata:
  name: settings
parameters:
  - { name: LEVEL, value: info, validation: "^(info|debug)$" }
resources:
  manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata: { name: settings }
      data:
        level: ${LEVEL}
        mode: "0644"
        enabled: "no"
        start.sh: |
          ${HOME}/run --team ${tenant} %{job}
            EOF
---
apiVersion: templates.stakater.com/v1alpha1
kind: Template
metadata:
  name: shared
resources:
  manifests:
    - apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: { name: own-team }
      spec:
        podSelector: {}
        ingress:
          - from: [{ namespaceSelector: { matchLabels: { stakater.com/tenant: "${tenant}" } } }]
            ports: [{ port: 8080 }]
  resourceMappings:
    secrets: [{ name: pull-secret, namespace: platform }]
---
apiVersion: templates.stakater.com/v1alpha1
kind: ClusterTemplateInstance
metadata:
  name: shared
spec:
  template: shared
  sync: true
  selector:
    matchExpressions: [{ key: stakater.com/tenant, operator: In, values: [payments, wiki] }]
---
apiVersion: tenantoperator.stakater.com/v1alpha1
kind: TemplateInstance
metadata:
  name: settings
  namespace: wiki-prod
spec:
  template: settings
