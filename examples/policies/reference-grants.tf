variable "has_gateway_api" {
  description = "Whether the cluster has the CRDs of the Gateway API."
  type        = bool
  default     = false
}

# A ReferenceGrant opens a namespace's Services and Secrets to the routes and Gateways of another.
# The annotation lists the namespaces of the tenant.
resource "tenancy_policy" "reference_grants" {
  count = var.has_gateway_api ? 1 : 0

  name  = "reference-grants"
  kinds = ["ReferenceGrant.gateway.networking.k8s.io"]

  rule {
    expression = <<-CEL
      dyn(object).spec.from.all(source, source.namespace in
        ['platform'] + namespaceObject.metadata.annotations['tenancy.tf/namespaces'].split(','))
    CEL
    message    = "grant references only to your own namespaces, or to the namespace platform"
  }
}
