output "namespaces" {
  description = "The namespaces of each team."
  value       = { for name, team in tenancy_tenant.team : name => team.namespace_names }
}
