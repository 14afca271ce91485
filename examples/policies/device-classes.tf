# The devices that tenants may claim through dynamic resource allocation, in resource.k8s.io/v1.
locals {
  device_classes = ["gpu.example.org"]
}

resource "tenancy_policy" "device_classes" {
  name  = "device-classes"
  kinds = ["ResourceClaim", "ResourceClaimTemplate"]

  rule {
    expression = <<-CEL
      (object.kind == 'ResourceClaim' ? dyn(object.spec) : dyn(object.spec).spec)
        .?devices.?requests.orValue([]).all(request,
          (has(request.exactly) ? [request.exactly] : request.firstAvailable)
            .all(choice, choice.deviceClassName in ${jsonencode(local.device_classes)}))
    CEL
    message    = "request only these device classes: ${join(", ", local.device_classes)}"
  }
}
