list "tenancy_quota" "all" {
  provider = tenancy
}
