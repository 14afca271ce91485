variable "removed" { type = set(string) }
variable "broken" { type = string }

locals {
  keeps = { for sort in ["member", "role", "binding", "operator", "templated", "parameter", "instance", "platform", "freeze"] :
    sort => !contains(var.removed, sort)
  }
}

resource "tenancy_integration_config" "this" {
  binding {
    name          = "on-call"
    cluster_roles = ["view"]
    groups        = local.keeps.platform ? ["sre", "dba"] : ["sre"]
  }
}

resource "tenancy_template_instance" "support" {
  count    = local.keeps.instance ? 1 : 0
  name     = "support"
  template = "support"
  selector {}
}

resource "tenancy_tenant" "team" {
  name     = "TEAM"
  quota    = var.broken == "quota" ? "misspelt" : "TEAM"
  cordoned = !local.keeps.freeze

  namespaces { with_tenant_prefix = ["dev"] }

  access_control {
    owners {
      users = compact(["ann", local.keeps.member ? "leaver" : "", local.keeps.role ? "demoted" : ""])
    }
    editors { groups = local.keeps.templated ? ["devs", "interns"] : ["devs"] }
    viewers { users = ["demoted"] }

    dynamic "binding" {
      for_each = local.keeps.binding ? ["incident"] : []
      content {
        name          = binding.value
        cluster_roles = ["edit"]
        users         = ["contractor"]
      }
    }
  }

  dynamic "operator" {
    for_each = local.keeps.operator ? ["db"] : []
    content {
      name            = operator.value
      service_account = "operators/postgres"
      cluster_roles   = ["edit"]
    }
  }

  template { name = "editors" }
  template {
    name       = "auditors"
    parameters = { GROUP = local.keeps.parameter ? "consultants" : "audit" }
  }
  template {
    name                            = var.broken == "template" ? "misspelt" : "login"
    sensitive_parameters_wo         = var.broken == "write-only" ? null : { PASSWORD = "hunter2" }
    sensitive_parameters_wo_version = var.broken == "write-only" ? 2 : 1
  }
}
