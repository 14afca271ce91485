# Each tenant has 3 namespaces of 7 objects, and all six guardrails.
terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

variable "tenants" { type = number }
variable "prefix" { type = string }

locals {
  teams = { for number in range(var.tenants) : "${var.prefix}${number}" => number }
}

resource "tenancy_quota" "standard" {
  name = var.prefix
  hard = { "requests.cpu" = 8, "requests.memory" = "16Gi", pods = 50 }

  limit {
    type            = "Container"
    default         = { cpu = "500m", memory = "512Mi" }
    default_request = { cpu = "100m", memory = "128Mi" }
  }
}

resource "tenancy_tenant" "team" {
  for_each = local.teams

  name  = each.key
  quota = tenancy_quota.standard.name

  access_control {
    owners { groups = ["${each.key}-admin"] }
    editors { groups = ["${each.key}-edit"] }
    viewers { groups = ["${each.key}-view"] }
  }

  namespaces {
    with_tenant_prefix         = ["dev", "staging", "prod"]
    on_delete_purge_namespaces = true
  }

  storage_classes { allowed = ["fast"] }
  ingress_classes { allowed = ["nginx"] }
  pod_priority_classes { allowed = ["", "high"] }
  image_registries { allowed = ["ghcr.io"] }
  service_accounts { denied = ["builder"] }
  host_validation_config { allowed = ["${each.key}.example.org"] }
}
