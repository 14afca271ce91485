locals {
  verdict = provider::tenancy::evaluate(tenancy_tenant.payments, {
    apiVersion = "v1"
    kind       = "Pod"
    metadata   = { name = "web" }
    spec       = { containers = [{ name = "web", image = "ghcr.io/example/web:1" }] }
  })
}

check "web_is_admitted" {
  assert {
    condition     = local.verdict.allowed
    error_message = join("\n", local.verdict.violations[*].message)
  }
}
