# A node keeps the images that it has pulled. Unless it asks the registry each time, a tenant can
# run another's private image without having its credentials.
resource "tenancy_policy" "pull_always" {
  name  = "pull-always"
  kinds = ["Pod"]

  rule {
    expression = <<-CEL
      variables.pod.spec.containers.all(c, c.imagePullPolicy == 'Always') &&
      variables.pod.spec.?initContainers.orValue([]).all(c, c.imagePullPolicy == 'Always') &&
      variables.pod.spec.?ephemeralContainers.orValue([]).all(c, c.imagePullPolicy == 'Always')
    CEL
    message    = "set imagePullPolicy: Always on every container"
  }
}
