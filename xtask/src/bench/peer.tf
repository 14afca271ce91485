# The same namespaces and objects with hashicorp/kubernetes. It has no guardrails, so it does less.
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "tenants" { type = number }
variable "prefix" { type = string }

locals {
  tenant_of = merge([
    for number in range(var.tenants) : {
      for stage in ["dev", "staging", "prod"] : "${var.prefix}${number}-${stage}" => "${var.prefix}${number}"
    }
  ]...)

  grants = merge([
    for namespace, tenant in local.tenant_of : {
      for role in ["admin", "edit", "view"] :
      "${namespace}:${role}" => { namespace = namespace, role = role, group = "${tenant}-${role}" }
    }
  ]...)
}

resource "kubernetes_namespace_v1" "team" {
  for_each = local.tenant_of

  metadata {
    name   = each.key
    labels = { team = each.value }
  }
}

resource "kubernetes_resource_quota_v1" "budget" {
  for_each = local.tenant_of

  metadata {
    namespace = kubernetes_namespace_v1.team[each.key].id
    name      = "budget"
  }
  spec {
    hard = { "requests.cpu" = 8, "requests.memory" = "16Gi", pods = 50 }
  }
}

resource "kubernetes_limit_range_v1" "defaults" {
  for_each = local.tenant_of

  metadata {
    namespace = kubernetes_namespace_v1.team[each.key].id
    name      = "defaults"
  }
  spec {
    limit {
      type            = "Container"
      default         = { cpu = "500m", memory = "512Mi" }
      default_request = { cpu = "100m", memory = "128Mi" }
    }
  }
}

resource "kubernetes_network_policy_v1" "own_team" {
  for_each = local.tenant_of

  metadata {
    namespace = kubernetes_namespace_v1.team[each.key].id
    name      = "own-team"
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector {}
    ingress {
      from {
        namespace_selector { match_labels = { team = each.value } }
      }
    }
  }
}

resource "kubernetes_role_binding_v1" "grant" {
  for_each = local.grants

  metadata {
    namespace = kubernetes_namespace_v1.team[each.value.namespace].id
    name      = each.value.role
  }
  subject {
    kind      = "Group"
    api_group = "rbac.authorization.k8s.io"
    name      = each.value.group
  }
  role_ref {
    kind      = "ClusterRole"
    api_group = "rbac.authorization.k8s.io"
    name      = each.value.role
  }
}
