resource "tenancy_quota" "small" {
  name  = "small"
  scope = "tenant" # one budget for all of a tenant's namespaces
  hard  = { "requests.cpu" = 8, "requests.memory" = "16Gi", pods = 50 }

  limit {
    type            = "Container"
    default         = { cpu = "500m", memory = "512Mi" }
    default_request = { cpu = "100m", memory = "128Mi" }
  }
}
