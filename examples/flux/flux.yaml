apiVersion: v1
kind: ServiceAccount
metadata: { name: flux, namespace: "${TENANT}-flux" }
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: { name: team, namespace: "${TENANT}-flux" }
spec:
  url: ${URL}
  ref: { branch: main }
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: team, namespace: "${TENANT}-flux" }
spec:
  sourceRef: { kind: GitRepository, name: team }
  serviceAccountName: flux
  interval: 10m
  prune: true
  # To remove the template must not delete what Flux has deployed.
  deletionPolicy: Orphan
