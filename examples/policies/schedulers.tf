# Another scheduler need not heed node selectors and taints.
resource "tenancy_policy" "schedulers" {
  name  = "schedulers"
  kinds = ["Pod"]

  rule {
    expression = "variables.pod.spec.schedulerName in ['default-scheduler']"
    message    = "remove schedulerName"
  }
}
