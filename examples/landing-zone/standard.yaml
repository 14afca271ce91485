apiVersion: v1
kind: ConfigMap
metadata:
  name: landing-zone
data:
  team: ${TENANT}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
automountServiceAccountToken: false
