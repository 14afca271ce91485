terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_quota" "small" {
  name = "small"
  hard = { pods = 20 }
}

variable "account_id" {
  description = "The AWS account."
  type        = string
  default     = "111122223333"
}

variable "issuer" {
  description = "The cluster's OIDC issuer, without https://."
  type        = string
  default     = "oidc.example.org/cluster"
}

locals {
  role = "payments-reports"
}

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  namespaces { with_tenant_prefix = ["dev", "prod"] }

  account {
    name       = "reports"
    namespaces = ["prod"]
    # The role's trust policy refers to the tenant, so this cannot refer to the role.
    annotations = { "eks.amazonaws.com/role-arn" = "arn:aws:iam::${var.account_id}:role/${local.role}" }
  }
}

# The `assume_role_policy` of the `aws_iam_role` that is named `local.role`.
output "trust_policy" {
  value = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = "arn:aws:iam::${var.account_id}:oidc-provider/${var.issuer}" }
      Condition = {
        StringEquals = {
          "${var.issuer}:aud" = "sts.amazonaws.com"
          "${var.issuer}:sub" = tenancy_tenant.payments.account_subjects["reports"]
        }
      }
    }]
  })
}
