# A tag can be moved to another image, and a digest cannot.
resource "tenancy_policy" "image_digests" {
  name  = "image-digests"
  kinds = ["Pod"]

  rule {
    expression = <<-CEL
      variables.pod.spec.containers.all(c, c.image.contains('@sha256:')) &&
      variables.pod.spec.?initContainers.orValue([]).all(c, c.image.contains('@sha256:')) &&
      variables.pod.spec.?ephemeralContainers.orValue([]).all(c, c.image.contains('@sha256:'))
    CEL
    message    = "name every image by its digest, as in ghcr.io/acme/web@sha256:..."
  }
}
