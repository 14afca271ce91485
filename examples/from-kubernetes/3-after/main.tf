# The old limits and access go.
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    tenancy    = { source = "terraform.local/tenancy/tenancy" }
  }
}

resource "tenancy_quota" "small" {
  name = "small"
  hard = { pods = 50 }
}

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { groups = ["payments-leads"] }
  }

  namespaces {
    with_tenant_prefix = ["prod"]
    adopt              = ["prod"]
  }
}
