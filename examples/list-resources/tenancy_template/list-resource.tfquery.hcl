list "tenancy_template" "all" {
  provider = tenancy
}
