resource "tenancy_integration_config" "this" {
  tenant_roles {
    custom {
      selector { match_labels = { tier = "prod" } }
      editor = ["view"]
    }
  }

  privileged { namespaces = ["^platform-"] }
  pod_security { warn = "restricted" }
  network { deny_node_ports = true }
  templates { copy_from = ["platform"] }
  deletion { require_approval = true }

  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 3 }
  }
}
