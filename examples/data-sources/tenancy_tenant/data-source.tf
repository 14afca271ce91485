data "tenancy_tenant" "payments" {
  name = "payments"
}

output "payments_namespaces" {
  value = data.tenancy_tenant.payments.namespace_names
}
