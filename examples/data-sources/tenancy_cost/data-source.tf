data "tenancy_cost" "by_environment" {
  by = "environment"
}

output "monthly" {
  value = { for name, cost in data.tenancy_cost.by_environment.costs : name => cost.reserved }
}
