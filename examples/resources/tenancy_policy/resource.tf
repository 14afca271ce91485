resource "tenancy_policy" "pull_always" {
  name  = "pull-always"
  kinds = ["Pod"]

  rule {
    expression = "variables.pod.spec.containers.all(c, c.imagePullPolicy == 'Always')"
    message    = "set imagePullPolicy: Always"
  }

  selector {
    match_labels = { "tenancy.tf/environment" = "prod" }
  }
}
