# A small platform with something in every section of the report.
variable "soon" { type = string }

resource "tenancy_integration_config" "this" {
  member_discovery = true
  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 3 }
  }
}

resource "tenancy_quota" "size" {
  for_each = { small = 4, large = 16 }
  name     = each.key
  hard     = { "requests.cpu" = each.value, "requests.memory" = "${each.value * 4}Gi", pods = 50 }
}

resource "tenancy_workspace" "fintech" {
  name   = "fintech"
  budget = { "requests.cpu" = 64 }
}

resource "tenancy_tenant" "payments" {
  name        = "payments"
  description = "Card payments"
  workspace   = tenancy_workspace.fintech.name
  quota       = tenancy_quota.size["large"].name

  access_control {
    owners { groups = ["payments-leads"] }
    editors { groups = ["payments-team"] }
    binding {
      name          = "support"
      cluster_roles = ["view"]
      groups        = ["vendor"]
      expires       = var.soon
    }
  }
  namespaces { with_tenant_prefix = ["dev", "prod"] }
  network { restrict_egress = true }
  image_registries { allowed = ["ghcr.io", "quay.io"] }
  host_validation_config { allowed = ["pay.example.org"] }

  inbound {
    name        = "checkout"
    from_tenant = "checkout"
    namespaces  = ["prod"]
    ports       = ["8443"]
  }
  outbound {
    name       = "bank"
    to_cidr    = "192.0.2.12/32"
    namespaces = ["prod"]
    ports      = ["443"]
  }
  exception {
    name    = "migration"
    rule    = "image-registries"
    values  = ["docker.io/flyway"]
    expires = timeadd(var.soon, "600h")
    reason  = "SEC-142"
  }
}

resource "tenancy_tenant" "team" {
  for_each    = { checkout = "Basket and orders", search = "Catalogue search", analytics = "Nightly reports" }
  name        = each.key
  description = each.value
  workspace   = each.key == "checkout" ? tenancy_workspace.fintech.name : null
  quota       = tenancy_quota.size["small"].name

  access_control {
    owners { groups = ["${each.key}-leads"] }
  }
  namespaces {
    with_tenant_prefix         = ["dev", "prod"]
    on_delete_purge_namespaces = true
  }
}
