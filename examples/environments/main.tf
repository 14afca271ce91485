terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_quota" "small" {
  name  = "small"
  scope = "tenant"
  hard  = { pods = 20 }
}

resource "tenancy_quota" "large" {
  name = "large"
  hard = { pods = 200 }
}

# Developers only read production. It has its own quota and registry, and takes no traffic from dev.
resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { groups = ["payments-leads"] }
    editors { groups = ["payments-devs"] }
  }
  namespaces { with_tenant_prefix = ["dev", "staging", "prod"] }
  image_registries { allowed = ["ghcr.io", "docker.io"] }

  environment {
    name       = "prod"
    namespaces = ["prod"]
    quota      = tenancy_quota.large.name

    access_control {
      editors { service_accounts = ["ci/deployer"] }
      viewers { groups = ["payments-devs"] }
    }
    image_registries { allowed = ["releases.example.org"] }
    network { allow_from = "environment" }
  }
}
