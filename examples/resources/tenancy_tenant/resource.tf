resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { users = ["owner@example.org"] }
    editors { groups = ["payments-dev"] }
    viewers { groups = ["audit"] }
  }

  namespaces {
    with_tenant_prefix = ["dev", "prod"]
    quota_weights      = { prod = 3 }

    sandboxes {
      enabled       = true
      group_members = { payments-dev = ["dev@example.org"] }
    }

    metadata {
      common { labels = { team = "payments" } }
      specific {
        namespaces = ["prod"]
        labels     = { tier = "prod" }
      }
    }
  }

  storage_classes { allowed = ["fast"] }
  image_registries { allowed = ["ghcr.io"] }

  host_validation_config {
    allowed_regex  = "^[a-z]+\\.pay\\.example\\.org$"
    deny_wildcards = true
  }

  template {
    name       = tenancy_template.defaults.name
    parameters = { TIER = "gold" }
  }
}
