resource "tenancy_workspace" "this" {
  for_each = var.workspaces

  name   = each.key
  labels = each.value.labels
  budget = each.value.budget
}

resource "tenancy_quota" "profile" {
  for_each = var.profiles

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

  parameter {
    name     = "WORKSPACE"
    required = true
  }
}
