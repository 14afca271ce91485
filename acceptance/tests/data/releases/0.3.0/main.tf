# All that can end up in a state or a record. `cargo xtask freeze` applies it for each release.

resource "tenancy_integration_config" "this" {
  reserved_namespaces = ["^infra-"]
  enforcement         = "warn"
  foreign_objects     = "remove"
  member_discovery    = true
  default_quota       = tenancy_quota.each.name

  service_accounts { denied = ["root"] }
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
  protection {
    allow_outsider_bindings = true
    allowed_subjects { groups = ["support"] }
  }
  binding {
    name          = "on-call"
    cluster_roles = ["view"]
    groups        = ["on-call"]
    selector { match_labels = { "tenancy.tf/environment" = "prod" } }
  }
  argocd { namespace = "argocd" }
  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 2.5 }
  }
  reconcile {
    image              = "registry.example.org/tenancy:0.3.0"
    image_pull_secrets = ["registry"]
    replicas           = 1
    scrape_from        = ["monitoring"]
  }
  quota_valid_range { end = "1Ti" }
  templates {
    copy_from         = ["platform-shared"]
    target_namespaces = ["argocd"]
  }
  deletion {
    forbid_reuse = true
    ignore       = ["ConfigMap/mesh-root"]
  }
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
    dns_cidrs         = ["169.254.20.10/32"]
    api_server        = true
    platform_egress   = false
    pod_cidrs         = ["10.244.0.0/16"]
  }
  inbound {
    name             = "beta"
    from_tenant      = "beta"
    from_environment = "prod"
    namespaces       = ["dev"]
    pods             = { app = "api" }
    ports            = ["8080", "53/UDP"]
    expires          = "2999-01-01T00:00:00Z"
  }
  inbound {
    name            = "ingress"
    from_namespaces = ["kube-public"]
  }
  inbound {
    name      = "office"
    from_cidr = "10.0.0.0/8"
    except    = ["10.1.0.0/16"]
  }
  outbound {
    name           = "beta"
    to_tenant      = "beta"
    to_environment = "prod"
  }
  outbound {
    name          = "default"
    to_namespaces = ["default"]
  }
  outbound {
    name    = "ledger"
    to_cidr = "203.0.113.7/32"
    ports   = ["5432"]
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

resource "tenancy_quota" "pool" {
  name  = "pool"
  scope = "pool"
  hard  = { pods = 40 }
}

resource "tenancy_quota" "each" {
  name = "each"
  hard = { pods = 5 }
}

resource "tenancy_policy" "named" {
  name        = "named"
  kinds       = ["Pod"]
  enforcement = "warn"

  rule {
    expression = "variables.pod.spec.containers.all(c, c.name != 'main')"
    message    = "name each container after its job"
  }
  selector { match_labels = { "tenancy.tf/environment" = "prod" } }
}

resource "tenancy_template" "per_tenant" {
  name                = "per-tenant"
  scope               = "tenant"
  renew_random_values = "2027"
  manifests           = ["{apiVersion: v1, kind: ConfigMap, metadata: {name: '$${TENANT}', namespace: argocd}}"]
}

resource "tenancy_template" "write_only" {
  name = "write-only"
  parameter { name = "WORD" }

  sensitive_manifests_wo_version = 1
  sensitive_manifests_wo         = ["{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {word: '$${WORD}'}}"]
}

resource "tenancy_workspace" "retail" {
  name          = "retail"
  budget        = { pods = 100 }
  default_quota = tenancy_quota.pool.name
  enforcement   = "warn"
  labels        = { cost-centre = "4711" }
  annotations   = { contact = "retail@example.org" }

  binding {
    name          = "audit"
    cluster_roles = ["view"]
    groups        = ["retail-audit"]
  }
  storage_classes { allowed = ["standard"] }
  host_validation_config { allowed_regex = "\\.retail\\.example\\.org$" }
  network { deny_host_ports = true }
  deletion { forbid_reuse = true }
}

resource "tenancy_tenant" "beta" {
  name           = "beta"
  previous_names = ["bravo"]
  workspace      = tenancy_workspace.retail.name
  cordoned       = false
  spec           = { description = "From a file" }

  account {
    name        = "deployer"
    namespaces  = ["dev"]
    role        = "editor"
    annotations = { "example.org/role" = "beta" }
  }

  access_control {
    owners { groups = ["beta-leads"] }
    binding {
      name          = "contractor"
      cluster_roles = ["edit"]
      roles         = ["debug"]
      users         = ["contractor@example.org"]
      namespaces    = ["dev"]
      expires       = "2999-01-01T00:00:00Z"
    }
  }
  namespaces {
    prefix                     = "beta"
    with_tenant_prefix         = ["dev", "qa", "prod", "old"]
    hand_over                  = { old = "gamma" }
    quota_amounts              = { qa = { pods = 4 } }
    on_delete_purge_namespaces = true

    self_service {
      max               = 1
      ttl               = "72h"
      owners_may_delete = true
      allowed_labels    = ["pull-request"]
    }
  }
  environment {
    name        = "prod"
    namespaces  = ["prod"]
    quota       = tenancy_quota.each.name
    cordoned    = true
    enforcement = "deny"
    labels      = { stage = "live" }
    annotations = { pager = "beta" }

    access_control {
      viewers { groups = ["beta-devs"] }
    }
    image_registries { allowed = ["ghcr.io/beta"] }
    network { allow_from = "environment" }
    hibernation {}
  }
  hibernation {
    sleep     = "0 20 * * 1-5"
    wake      = "0 7 * * 1-5"
    time_zone = "Europe/Berlin"
  }
  argocd {
    source_repos      = ["https://git.example.org/beta/*"]
    source_namespaces = ["dev"]
  }
  flux {
    allow_default_account = true
    source_namespaces     = ["flux-system"]
  }
  runtime_classes { allowed = [""] }
  volumes { allowed = ["beta-data"] }
  scheduling {
    node_selector        = { pool = ["beta"] }
    tolerations          = ["beta-only"]
    allow_any_toleration = true
    allow_node_name      = true
  }
  services {
    allowed_types  = ["ClusterIP", "ExternalName"]
    external_ips   = ["192.0.2.10"]
    external_names = ["db.example.org"]
    node_ports     = false
  }
  gateways {
    allowed_classes        = []
    allowed_parents        = ["platform/edge"]
    allowed_addresses      = ["192.0.2.11"]
    allow_default_gateways = true
    allow_default_scope    = true
  }
  exception {
    name       = "report"
    rule       = "image-registries"
    values     = ["quay.io/acme/report"]
    namespaces = ["prod"]
    expires    = "2999-01-01T00:00:00Z"
    reason     = "SEC-142"
  }
  template { name = tenancy_template.per_tenant.name }
  template {
    name                            = tenancy_template.write_only.name
    sensitive_parameters_wo_version = 1
    sensitive_parameters_wo         = { WORD = "not a real secret" }
  }

  depends_on = [tenancy_integration_config.this, tenancy_policy.named]
}
