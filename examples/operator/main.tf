terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

resource "tenancy_quota" "databases" {
  name = "databases"
  hard = { pods = 20 }
}

# Each team runs its own copy of one operator, whose ClusterRole `postgres-operator` exists once.
resource "tenancy_tenant" "team" {
  for_each = toset(["payments", "search"])

  name  = each.key
  quota = tenancy_quota.databases.name

  access_control {
    owners { groups = ["${each.key}-leads"] }
  }

  namespaces {
    with_tenant_prefix = ["control", "app", "db"]
    data               = ["db"]
  }

  operator {
    name            = "postgres"
    service_account = "${each.key}-control/postgres-operator"
    cluster_roles   = ["postgres-operator"]
    namespaces      = ["control", "db"]
  }
}

output "watch_namespace" {
  description = "The WATCH_NAMESPACE of each team's operator."
  value       = { for name, team in tenancy_tenant.team : name => team.watch_namespaces["postgres"] }
}
