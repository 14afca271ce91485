terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

module "landing_zone" {
  source = "./module"

  teams_folder = "${path.root}/teams"
  tags         = { managed-by = "platform", cost-center = "1000" }

  workspaces = {
    retail = { tags = { business-unit = "retail", cost-center = "2000" } }
    data   = { tags = { business-unit = "data" } }
  }

  environments = {
    staging = {}
    prod    = { profiles = ["small", "medium"], image_registries = ["ghcr.io"] }
  }

  unprefixed = { ledger = "payments" }
}

output "namespaces" {
  value = module.landing_zone.namespaces
}
