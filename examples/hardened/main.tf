# Every guardrail, on a platform with two tenants. docs/guides/security.md explains each setting.

terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_integration_config" "platform" {
  default_quota   = tenancy_quota.standard.name
  foreign_objects = "remove"

  pod_security { enforce = "restricted" }

  network {
    platform_namespaces = ["platform"]
    restrict_egress     = true
    api_server          = true # or no operator and no client of Kubernetes could run
    deny_node_ports     = true
    deny_host_ports     = true
  }

  # These hold for every tenant that has no such block of its own.
  image_registries { allowed = ["ghcr.io/acme"] }
  pod_priority_classes { allowed = [""] }
  runtime_classes { allowed = [""] }
  service_accounts { denied = ["default"] }

  storage_classes { allowed = ["standard"] } # a class whose reclaimPolicy is Delete
  volumes {} # holds the platform, too, to what members may do by default

  services {
    allowed_types = ["ClusterIP", "LoadBalancer"]
    node_ports    = false
  }
  ingress_classes { allowed = ["public"] }
  gateways {
    allowed_classes = []
    allowed_parents = ["platform/edge"]
  }
}

resource "tenancy_quota" "standard" {
  name = "standard"
  hard = {
    "requests.cpu"               = 8
    "requests.memory"            = "16Gi"
    "requests.ephemeral-storage" = "20Gi"
    "requests.storage"           = "100Gi"
    "limits.cpu"                 = 16
    "limits.memory"              = "32Gi"

    pods                     = 50
    replicationcontrollers   = 0
    services                 = 20
    "services.loadbalancers" = 1
    "services.nodeports"     = 0
    persistentvolumeclaims   = 10
    configmaps               = 100
    secrets                  = 100
    resourcequotas           = 1
  }

  limit {
    type            = "Container"
    default         = { cpu = "500m", memory = "512Mi", ephemeral-storage = "1Gi" }
    default_request = { cpu = "100m", memory = "128Mi", ephemeral-storage = "100Mi" }
  }
}

resource "tenancy_tenant" "team" {
  for_each   = toset(["payments", "search"])
  depends_on = [tenancy_integration_config.platform, tenancy_policy.containers, module.policies]

  name = each.key

  access_control {
    owners { groups = ["${each.key}-leads"] }
  }
  namespaces { with_tenant_prefix = ["dev", "prod"] }

  # What differs from tenant to tenant.
  image_registries { allowed = ["ghcr.io/acme/${each.key}"] }
  scheduling {
    node_selector = { pool = [each.key] }
    tolerations   = ["${each.key}-only"]
  }
  host_validation_config {
    allowed_regex  = "^[a-z0-9-]+\\.${each.key}\\.example\\.org$"
    deny_wildcards = true
  }
}

module "policies" {
  source          = "../policies"
  has_gateway_api = true
}

# Two things that the Pod Security level `restricted` allows.
resource "tenancy_policy" "containers" {
  name  = "containers"
  kinds = ["Pod"]

  rule {
    expression = <<-CEL
      variables.pod.spec.containers.all(c, !c.?securityContext.?capabilities.?add[?0].hasValue()) &&
      variables.pod.spec.?initContainers.orValue([]).all(c, !c.?securityContext.?capabilities.?add[?0].hasValue()) &&
      variables.pod.spec.?ephemeralContainers.orValue([]).all(c, !c.?securityContext.?capabilities.?add[?0].hasValue())
    CEL
    message    = "add no capability; listen on a port above 1023"
  }

  rule {
    expression = "variables.pod.spec.?volumes.orValue([]).all(v, !has(v.csi))"
    message    = "mount storage through a PersistentVolumeClaim"
  }
}
