list "tenancy_tenant" "all" {
  provider = tenancy
  limit    = 1000 # The default is 100.
}
