list "tenancy_integration_config" "all" {
  provider = tenancy
}
