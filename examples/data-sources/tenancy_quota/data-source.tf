data "tenancy_quota" "small" {
  name = "small"
}

output "use_of_each_tenant" {
  value = data.tenancy_quota.small.used_by_tenant
}
