terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_integration_config" "this" {
  metadata {
    namespaces { labels = { managed-by = "platform", cost-center = "1000" } }
  }
}

module "landing_zone" {
  source     = "./module"
  depends_on = [tenancy_integration_config.this]

  teams_folder = "${path.root}/teams"

  workspaces = {
    retail = { labels = { business-unit = "retail", cost-center = "2000" }, budget = { "requests.cpu" = 100 } }
    data   = { labels = { business-unit = "data" } }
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
