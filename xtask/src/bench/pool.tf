terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

variable "prefix" { type = string }
variable "tenants" { type = number }

resource "tenancy_quota" "pool" {
  name  = "pool"
  scope = "pool"
  hard  = { "requests.cpu" = 100, pods = 200 }
}

resource "tenancy_tenant" "team" {
  count = var.tenants

  name  = "${var.prefix}${count.index}"
  quota = tenancy_quota.pool.name

  namespaces { with_tenant_prefix = [for number in range(20) : "n${number}"] }
}
