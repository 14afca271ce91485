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

resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    owners { users = ["owner@example.org"] }
  }
  namespaces {
    with_tenant_prefix = ["dev", "prod"]
    sandboxes { enabled = true }
  }

  account { name = "app" }
}

# The arguments of a `vault_kubernetes_auth_backend_role`. Vault's own service account needs the ClusterRole
# system:auth-delegator, and the right to get namespaces.
output "vault_role" {
  value = {
    bound_service_account_names = ["app"]
    # A sandbox and a released namespace have the tenant's label too, but are not active.
    bound_service_account_namespace_selector = jsonencode({
      matchLabels = { "tenancy.tf/tenant" = tenancy_tenant.payments.name, "tenancy.tf/active" = "true" }
    })
    token_policies = [tenancy_tenant.payments.name]
  }
}
