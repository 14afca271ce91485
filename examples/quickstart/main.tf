terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_quota" "small" {
  name = "small"
  hard = { "requests.cpu" = 8, "requests.memory" = "16Gi", pods = 50 }

  limit {
    type            = "Container"
    default         = { cpu = "500m", memory = "512Mi" }
    default_request = { cpu = "100m", memory = "128Mi" }
  }
}

resource "tenancy_tenant" "payments" {
  name        = "payments"
  quota       = tenancy_quota.small.name
  description = "Card payments"

  access_control {
    owners { users = ["owner@example.org"] }
    editors { groups = ["payments-dev"] }
  }

  namespaces {
    with_tenant_prefix         = ["dev", "prod"]
    on_delete_purge_namespaces = true
  }

  image_registries { allowed = ["ghcr.io"] }
  pod_priority_classes { allowed = [""] } # none, so not system-node-critical
  host_validation_config { allowed = ["payments.example.org"] }
  scheduling {} # no tainted node, such as the control plane's
  volumes {}    # no volume that another team has left behind
}
