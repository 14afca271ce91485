terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {
  config_path    = "~/.kube/config"
  config_context = "production"
}
