# Flux deploys each team's repository, with only that team's rights.
terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

# One source and one Kustomization for each tenant, in its namespace <tenant>-flux.
resource "tenancy_template" "gitops" {
  name  = "flux"
  scope = "tenant"

  parameter {
    name       = "URL"
    required   = true
    validation = "^https://git\\.example\\.org/[a-z0-9/-]+$"
  }

  manifests = [file("${path.module}/flux.yaml")]
}

resource "tenancy_quota" "small" {
  name = "small"
  hard = { pods = 50 }
}

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners {
      groups           = ["payments-leads"]
      service_accounts = ["payments-flux/flux"]
    }
  }
  # Whoever can write in payments-flux can act as its account, so only owners get a role here.
  namespaces { with_tenant_prefix = ["dev", "flux", "prod"] }

  template {
    name       = tenancy_template.gitops.name
    parameters = { URL = "https://git.example.org/shop/deploy" }
  }
}
