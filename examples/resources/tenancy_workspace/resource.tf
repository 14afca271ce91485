resource "tenancy_workspace" "fintech" {
  name          = "fintech"
  budget        = { "requests.cpu" = 200 }
  default_quota = "small"
  labels        = { cost-centre = "4711" }

  image_registries { allowed = ["ghcr.io/acme"] }

  binding {
    name          = "audit"
    cluster_roles = ["view"]
    groups        = ["fintech-audit"]
  }
}
