terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_quota" "small" {
  name  = "small"
  scope = "pool"
  hard  = { pods = 40 }
}

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { groups = ["payments-leads"] }
  }
  namespaces {
    with_tenant_prefix = ["dev", "prod"]

    self_service {
      max               = 5
      ttl               = "72h"
      owners_may_delete = true
      allowed_labels    = ["pull-request"]
    }
  }
  network { allow_from = "namespace" }

  # The workflow's identity owns the previews, and has no role in dev or prod.
  environment {
    name       = "previews"
    namespaces = ["self-service"]

    access_control {
      owners {
        users  = ["payments-ci"]
        groups = ["payments-leads"]
      }
    }
  }
}
