terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

variable "kubeconfigs" {
  type = object({ east = string, west = string })
}

provider "tenancy" {
  alias       = "east"
  config_path = var.kubeconfigs.east
}

provider "tenancy" {
  alias       = "west"
  config_path = var.kubeconfigs.west
}

locals {
  teams = {
    payments = { owners = ["payments-leads"], clusters = ["east", "west"] }
    search   = { owners = ["search-leads"], clusters = ["east"] }
  }
}

module "east" {
  source    = "./spoke"
  providers = { tenancy = tenancy.east }

  teams = { for name, team in local.teams : name => team.owners if contains(team.clusters, "east") }
  pods  = 50
}

module "west" {
  source    = "./spoke"
  providers = { tenancy = tenancy.west }

  teams = { for name, team in local.teams : name => team.owners if contains(team.clusters, "west") }
  pods  = 20
}
