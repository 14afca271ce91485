# The tenant takes the namespace over. The old limits and access stay until the new ones are there.
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    tenancy    = { source = "terraform.local/tenancy/tenancy" }
  }
}

# Without this block, the apply would delete the namespace.
removed {
  from = kubernetes_namespace_v1.prod

  lifecycle {
    destroy = false
  }
}

resource "tenancy_quota" "small" {
  name = "small"
  hard = { pods = 50 }
}

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { groups = ["payments-leads"] }
  }

  namespaces {
    with_tenant_prefix = ["prod"]
    adopt              = ["prod"]
  }
}

resource "kubernetes_resource_quota_v1" "prod" {
  metadata {
    name      = "quota"
    namespace = "payments-prod"
  }
  spec {
    hard = { pods = 50 }
  }
}

resource "kubernetes_role_binding_v1" "owners" {
  metadata {
    name      = "owners"
    namespace = "payments-prod"
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "admin"
  }
  subject {
    kind      = "Group"
    name      = "payments-leads"
    namespace = ""
  }
}
