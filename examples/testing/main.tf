# A wrapper module, with tests that need no cluster: run `tofu init && tofu test` here.
terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

variable "team" {
  type = string
}

variable "stages" {
  type    = list(string)
  default = ["dev", "prod"]
}

resource "tenancy_tenant" "this" {
  name  = var.team
  quota = "standard"

  access_control {
    owners { groups = ["${var.team}-leads"] }
  }
  namespaces { with_tenant_prefix = var.stages }

  image_registries { allowed = ["ghcr.io/example/${var.team}"] }
}
