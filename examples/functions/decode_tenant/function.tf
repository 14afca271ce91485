locals {
  team_file = <<-YAML
    description: Product search
    namespaces:
      with_tenant_prefix: [dev, prod]
  YAML

  team = provider::tenancy::decode_tenant(local.team_file, {
    file     = "teams/search.yaml"
    defaults = { name = "search", quota = "small" }
    only     = ["description", "quota", "access_control.owners", "namespaces.with_tenant_prefix"]
  })
}

output "search_namespaces" {
  value = local.team.namespaces.with_tenant_prefix
}
