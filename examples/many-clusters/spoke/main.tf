terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

variable "teams" {
  description = "The owning groups of each team that runs on this cluster."
  type        = map(set(string))
}

variable "pods" {
  description = "How many pods a namespace may have on this cluster."
  type        = number
}

resource "tenancy_quota" "standard" {
  name = "standard"
  hard = { pods = var.pods }
}

resource "tenancy_tenant" "team" {
  for_each = var.teams

  name  = each.key
  quota = tenancy_quota.standard.name

  access_control {
    owners { groups = each.value }
  }

  namespaces {
    with_tenant_prefix = ["prod"]
  }
}
