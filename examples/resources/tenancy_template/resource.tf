resource "tenancy_template" "defaults" {
  name = "defaults"

  # In HCL, $${ is how to write ${. A manifest from file() needs no such escape.
  manifests = [<<-YAML
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: platform
    data:
      tenant: $${TENANT}
      tier: $${TIER}
  YAML
  ]

  parameter {
    name       = "TIER"
    value      = "bronze"
    validation = "^(gold|silver|bronze)$"
  }
}
