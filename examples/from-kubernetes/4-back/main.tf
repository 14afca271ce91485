# The way back. Before this, destroy the tenant without a purge, and run:
#   tenancy clear namespace payments-prod
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    tenancy    = { source = "terraform.local/tenancy/tenancy" }
  }
}

import {
  to = kubernetes_namespace_v1.prod
  id = "payments-prod"
}

resource "kubernetes_namespace_v1" "prod" {
  metadata {
    name = "payments-prod"
  }
}

resource "kubernetes_resource_quota_v1" "prod" {
  metadata {
    name      = "quota"
    namespace = kubernetes_namespace_v1.prod.metadata[0].name
  }
  spec {
    hard = { pods = 50 }
  }
}

resource "kubernetes_role_binding_v1" "owners" {
  metadata {
    name      = "owners"
    namespace = kubernetes_namespace_v1.prod.metadata[0].name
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
