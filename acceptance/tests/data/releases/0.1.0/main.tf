# All that can end up in a state or a record. `cargo xtask freeze` applies it for each release.

resource "tenancy_integration_config" "this" {
  reserved_namespaces = ["^infra-"]
  enforcement         = "warn"
  foreign_objects     = "remove"

  tenant_roles {
    default { viewer = ["view"] }
    custom {
      selector { match_labels = { tier = "data" } }
      editor = ["view"]
    }
  }
  metadata {
    namespaces { labels = { platform = "yes" } }
    sandboxes { annotations = { user = "{{ TENANT.USERNAME }}" } }
  }
  pod_security {
    enforce = "baseline"
    warn    = "restricted"
    version = "v1.30"
  }
  network { deny_node_ports = true }
  privileged {
    namespaces       = ["^platform-"]
    groups           = ["sre"]
    service_accounts = ["argocd/controller"]
  }
  namespace_access_policy {
    deny { users = ["intern@example.org"] }
  }
  protection { allow_outsider_bindings = true }
  quota_valid_range { end = "1Ti" }
  templates { copy_from = ["platform-shared"] }
  deletion { forbid_reuse = true }
}

resource "tenancy_quota" "split" {
  name  = "split"
  scope = "tenant"
  hard  = { "requests.memory" = "1.5Gi", pods = 60 }

  scope_selector {
    match_expression {
      scope_name = "NotTerminating"
      operator   = "Exists"
    }
  }
  limit {
    type = "Container"
    max  = { memory = "1024Mi" }
  }
}

resource "tenancy_template" "settings" {
  name    = "settings"
  version = "1.0"

  manifests           = ["{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tier: '$${TIER}', free: a}}"]
  sensitive_manifests = ["{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: '$${WORD}'}}"]
  go_template         = "{apiVersion: v1, kind: ConfigMap, metadata: {name: rendered}, data: {in: {{ .NAMESPACE }} }}"
  ignore_fields       = ["data.free"]

  parameter {
    name       = "TIER"
    value      = "bronze"
    validation = "^(gold|bronze)$"
  }
  parameter {
    name     = "WORD"
    required = true
  }
}

resource "tenancy_template" "seed" {
  name      = "seed"
  manifests = ["{apiVersion: v1, kind: ConfigMap, metadata: {name: seed}}"]
}

resource "tenancy_template_instance" "seed" {
  name      = "seed"
  template  = tenancy_template.seed.name
  namespace = "alpha-dev"
  sync      = false
}

resource "tenancy_tenant" "alpha" {
  name        = "alpha"
  quota       = tenancy_quota.split.name
  description = "Every argument"
  enforcement = "deny"

  access_control {
    owners { users = ["owner@example.org"] }
    editors { service_accounts = ["ci/deploy"] }
    viewers { groups = ["audit"] }
  }
  namespaces {
    with_tenant_prefix         = ["dev", "db"]
    without_tenant_prefix      = ["ledger"]
    adopt                      = ["ledger"]
    data                       = ["db"]
    quota_weights              = { db = 2 }
    on_delete_purge_namespaces = true

    sandboxes {
      enabled = true
      private = true
      names   = { "owner@example.org" = "lead" }
    }
    self_service { max = 1 }
    metadata {
      common { annotations = { contact = "alpha@example.org" } }
      specific {
        namespaces = ["db"]
        labels     = { tier = "data" }
      }
    }
  }
  storage_classes { allowed = ["fast"] }
  ingress_classes {}
  pod_priority_classes { allowed = ["", "high"] }
  image_registries { allowed = ["ghcr.io"] }
  service_accounts { denied = ["builder"] }
  host_validation_config {
    allowed        = ["alpha.example.org"]
    allowed_regex  = "^[a-z]+\\.alpha\\.example\\.org$"
    deny_wildcards = true
  }
  network {
    allow_cidrs       = ["192.0.2.0/24"]
    restrict_egress   = true
    data_egress_cidrs = ["198.51.100.0/24"]
  }
  operator {
    name            = "postgres"
    service_account = "alpha-dev/postgres"
    cluster_roles   = ["edit"]
    namespaces      = ["db"]
  }
  template {
    name                 = tenancy_template.settings.name
    version              = tenancy_template.settings.version
    parameters           = { TIER = "gold" }
    sensitive_parameters = { WORD = "not a real secret" }

    selector { match_labels = { "tenancy.tf/kind" = "dev" } }
  }
  timeouts { delete = "5m" }

  depends_on = [tenancy_integration_config.this, tenancy_template_instance.seed]
}
