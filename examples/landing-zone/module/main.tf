# One tenant for each of teams/[<workspace>/]<team>.yaml, with the platform's part in platform/<team>.yaml.
terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

locals {
  # By team, so that a file can move to another workspace and stay the same tenant.
  files = { for it in fileset("${var.folder}/teams", "**/*.{yaml,yml}") : split(".", basename(it))[0] => it }

  teams = {
    for key, file in local.files : key => provider::tenancy::decode_tenant(file("${var.folder}/teams/${file}"), {
      file       = "teams/${file}"
      omit_empty = true
      defaults   = { name = key, quota = var.quotas[0] }
      only       = regexall("\\S+", file("${path.module}/team-arguments.txt"))
      choices = {
        "quota"                             = var.quotas
        "environment.name"                  = keys(var.environments)
        "namespaces.metadata.common.labels" = var.team_labels
      }
      platform = merge(var.every_team, {
        workspace   = dirname(file) == "." ? null : dirname(file)
        environment = [for name, it in var.environments : merge(it, { name = name })]
      })
      platform_yaml        = one([for it in fileset(var.folder, "platform/${key}.{yaml,yml}") : file("${var.folder}/${it}")])
      in_environments      = var.in_environments
      outside_environments = var.outside_environments
    })
  }
}

resource "tenancy_tenant" "team" {
  for_each = local.teams

  name = each.value.name
  spec = each.value

  lifecycle {
    precondition {
      condition     = contains(var.workspaces, dirname(local.files[each.key]))
      error_message = "teams/${local.files[each.key]} is in no workspace; move it into one of: ${join(", ", var.workspaces)}."
    }
    precondition {
      condition     = can(each.value.access_control.owners) || contains(var.without_owner, each.key)
      error_message = "teams/${local.files[each.key]} has no owner; name one in access_control.owners."
    }
    # Or a team could take a name such as cert-manager before the platform needs it.
    precondition {
      condition     = length(setsubtract(try(each.value.namespaces.without_tenant_prefix, []), try(each.value.namespaces.adopt, []))) == 0
      error_message = "teams/${local.files[each.key]}: the platform grants a namespace without the team's prefix, by `adopt` in platform/${each.key}.yaml."
    }
  }
}

output "namespaces" {
  description = "The namespaces of each team."
  value       = { for key, team in tenancy_tenant.team : key => team.namespace_names }
}
