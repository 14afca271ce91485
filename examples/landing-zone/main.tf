terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

variable "cluster" {
  description = "production or non-production, each with a state of its own. By default one cluster has all."
  type        = string
  default     = "all"

  validation {
    condition     = contains(["all", "production", "non-production"], var.cluster)
    error_message = "It must be all, production or non-production."
  }
}

module "teams" {
  source     = "./module"
  depends_on = [tenancy_integration_config.this, tenancy_quota.profile, tenancy_workspace.this]

  folder      = path.root
  quotas      = ["small", "medium", "large"]
  workspaces  = keys(tenancy_workspace.this)
  team_labels = ["cost-center", "product"]
  every_team  = { template = [{ name = tenancy_template.standard.name }] }

  environments = {
    staging = { network = { allow_from = "environment" } }
    prod    = { network = { allow_from = "environment" }, image_registries = { allowed = ["ghcr.io"] } }
  }

  in_environments      = var.cluster == "production" ? ["prod"] : null
  outside_environments = var.cluster == "non-production" ? ["prod"] : null
}

output "namespaces" {
  value = module.teams.namespaces
}
