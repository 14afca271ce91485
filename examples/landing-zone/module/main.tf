terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

locals {
  # By team, so that a file can move to another workspace and stay the same tenant.
  files = {
    for file in fileset(var.teams_folder, "**/*.{yaml,yml}") :
    replace(basename(file), "/\\.ya?ml$/", "") => file
  }

  teams = {
    for name, file in local.files :
    name => provider::tenancy::decode_tenant(file("${var.teams_folder}/${file}"), {
      file     = file
      defaults = { name = name, quota = var.default_profile }
      # All that this module passes on. Anything else is an error, and is never ignored.
      only = [
        "description",
        "quota",
        "access_control.owners",
        "access_control.editors",
        "access_control.viewers",
        "namespaces.with_tenant_prefix",
        "namespaces.without_tenant_prefix",
        "namespaces.quota_weights",
        "namespaces.quota_amounts",
        "namespaces.metadata.common.labels",
        "environment.name",
        "environment.namespaces",
        "environment.quota",
        "environment.access_control",
      ]
    })
  }
}

resource "tenancy_tenant" "team" {
  for_each = local.teams

  name        = each.key
  description = each.value.description
  workspace   = try(tenancy_workspace.this[dirname(local.files[each.key])].name, null)
  quota       = try(tenancy_quota.profile[each.value.quota].name, each.value.quota)

  access_control {
    owners {
      users            = each.value.access_control.owners.users
      groups           = each.value.access_control.owners.groups
      service_accounts = each.value.access_control.owners.service_accounts
    }
    editors {
      users            = each.value.access_control.editors.users
      groups           = each.value.access_control.editors.groups
      service_accounts = each.value.access_control.editors.service_accounts
    }
    viewers {
      users            = each.value.access_control.viewers.users
      groups           = each.value.access_control.viewers.groups
      service_accounts = each.value.access_control.viewers.service_accounts
    }
  }

  namespaces {
    with_tenant_prefix    = each.value.namespaces.with_tenant_prefix
    without_tenant_prefix = each.value.namespaces.without_tenant_prefix
    quota_weights         = each.value.namespaces.quota_weights
    quota_amounts         = each.value.namespaces.quota_amounts
    adopt                 = each.value.namespaces.without_tenant_prefix

    metadata {
      common { labels = each.value.namespaces.metadata.common.labels }
    }
  }

  # The team says which namespaces and who. The platform says what holds there.
  dynamic "environment" {
    for_each = each.value.environment
    content {
      name       = environment.value.name
      namespaces = environment.value.namespaces
      quota      = try(tenancy_quota.profile[environment.value.quota].name, null)

      # A role that the file leaves out is null, and so gets no block.
      access_control {
        dynamic "owners" {
          for_each = environment.value.access_control.owners[*]
          content {
            users            = owners.value.users
            groups           = owners.value.groups
            service_accounts = owners.value.service_accounts
          }
        }
        dynamic "editors" {
          for_each = environment.value.access_control.editors[*]
          content {
            users            = editors.value.users
            groups           = editors.value.groups
            service_accounts = editors.value.service_accounts
          }
        }
        dynamic "viewers" {
          for_each = environment.value.access_control.viewers[*]
          content {
            users            = viewers.value.users
            groups           = viewers.value.groups
            service_accounts = viewers.value.service_accounts
          }
        }
      }
      dynamic "image_registries" {
        for_each = length(var.environments[environment.value.name].image_registries) > 0 ? [true] : []
        content {
          allowed = var.environments[environment.value.name].image_registries
        }
      }
      network { allow_from = var.environments[environment.value.name].allow_from }
    }
  }

  template {
    name       = tenancy_template.standard.name
    parameters = { WORKSPACE = dirname(local.files[each.key]) }
  }

  lifecycle {
    precondition {
      condition     = contains(keys(var.workspaces), dirname(local.files[each.key]))
      error_message = "${local.files[each.key]} is in no workspace; move it into one of: ${join(", ", keys(var.workspaces))}."
    }
    precondition {
      condition     = contains(keys(var.profiles), each.value.quota)
      error_message = "${local.files[each.key]}: quota must be one of: ${join(", ", keys(var.profiles))}."
    }
    precondition {
      condition     = alltrue([for it in each.value.environment : contains(keys(var.environments), it.name)])
      error_message = "${local.files[each.key]}: an environment's name must be one of: ${join(", ", keys(var.environments))}."
    }
    # An environment's quota is a second budget.
    precondition {
      condition     = alltrue([for it in each.value.environment : try(contains(var.environments[it.name].profiles, it.quota), true) if it.quota != null])
      error_message = "${local.files[each.key]}: an environment's own quota can be: ${jsonencode({ for name, it in var.environments : name => it.profiles })}."
    }
    # Or a team could take a name such as cert-manager before the platform needs it.
    precondition {
      condition     = alltrue([for it in each.value.namespaces.without_tenant_prefix : lookup(var.unprefixed, it, "") == each.key])
      error_message = "${local.files[each.key]}: the platform grants a namespace without the team's prefix, in `unprefixed`."
    }
    precondition {
      condition     = length(setsubtract(keys(each.value.namespaces.metadata.common.labels), var.team_labels)) == 0
      error_message = "${local.files[each.key]}: a team's labels can be: ${join(", ", var.team_labels)}."
    }
  }
}
