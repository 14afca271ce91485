data "tenancy_openshift_groups" "payments" {
  names = ["payments-dev"]
}

# In the tenant: sandboxes { group_members = data.tenancy_openshift_groups.payments.group_members }
output "developers" {
  value = data.tenancy_openshift_groups.payments.group_members["payments-dev"]
}
