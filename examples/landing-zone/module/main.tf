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
        "access_control",
        "namespaces.with_tenant_prefix",
        "namespaces.without_tenant_prefix",
        "namespaces.quota_weights",
        "namespaces.metadata.common.labels",
      ]
    })
  }
}

resource "tenancy_tenant" "team" {
  for_each = local.teams

  name        = each.key
  description = each.value.description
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
    adopt                 = each.value.namespaces.without_tenant_prefix

    metadata {
      common {
        labels = merge(
          var.tags,
          try(var.workspaces[dirname(local.files[each.key])].tags, {}),
          each.value.namespaces.metadata.common.labels,
          { workspace = dirname(local.files[each.key]), team = each.key },
        )
      }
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
    # Or a team could take a name such as cert-manager before the platform needs it.
    precondition {
      condition     = alltrue([for it in each.value.namespaces.without_tenant_prefix : lookup(var.unprefixed, it, "") == each.key])
      error_message = "${local.files[each.key]}: the platform grants a namespace without the team's prefix, in `unprefixed`."
    }
    precondition {
      condition     = length(setsubtract(keys(each.value.namespaces.metadata.common.labels), var.team_tags)) == 0
      error_message = "${local.files[each.key]}: a team's labels can be: ${join(", ", var.team_tags)}."
    }
  }
}
