data "tenancy_tenants" "all" {}

output "quota_of_each_tenant" {
  value = { for name, tenant in data.tenancy_tenants.all.tenants : name => tenant.quota }
}
