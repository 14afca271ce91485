resource "tenancy_integration_config" "this" {
  metadata {
    namespaces { labels = { managed-by = "platform", cost-center = "1000" } }
  }
}

resource "tenancy_workspace" "this" {
  for_each = {
    retail = { labels = { business-unit = "retail", cost-center = "2000" }, budget = { "requests.cpu" = 100 } }
    data   = { labels = { business-unit = "data" }, budget = {} }
  }

  name   = each.key
  labels = each.value.labels
  budget = each.value.budget
}

# Each is for all of a team's namespaces together.
resource "tenancy_quota" "profile" {
  for_each = {
    small  = { "requests.cpu" = 4, "requests.memory" = "8Gi", pods = 30 }
    medium = { "requests.cpu" = 12, "requests.memory" = "24Gi", pods = 90 }
    large  = { "requests.cpu" = 36, "requests.memory" = "72Gi", pods = 270 }
  }

  name  = each.key
  scope = "tenant"
  hard  = each.value

  limit {
    type            = "Container"
    default         = { cpu = "500m", memory = "512Mi" }
    default_request = { cpu = "100m", memory = "128Mi" }
  }
}

resource "tenancy_template" "standard" {
  name      = "standard"
  manifests = [file("${path.module}/standard.yaml")]
}
