list "tenancy_policy" "all" {
  provider = tenancy
}
