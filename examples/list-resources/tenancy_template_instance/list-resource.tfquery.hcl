list "tenancy_template_instance" "all" {
  provider = tenancy
}
