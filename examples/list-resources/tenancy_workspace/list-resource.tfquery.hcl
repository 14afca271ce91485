list "tenancy_workspace" "all" {
  provider = tenancy
}
