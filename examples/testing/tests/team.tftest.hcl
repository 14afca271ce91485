provider "tenancy" {
  offline = true
}

variables {
  team = "payments"
}

run "a_team_gets_two_namespaces" {
  command = plan

  assert {
    condition     = tenancy_tenant.this.namespace_names == toset(["payments-dev", "payments-prod"])
    error_message = "The namespaces are ${join(", ", tenancy_tenant.this.namespace_names)}."
  }
}

run "it_cannot_run_another_teams_image" {
  command = plan

  assert {
    condition = !provider::tenancy::evaluate(tenancy_tenant.this, {
      apiVersion = "v1"
      kind       = "Pod"
      spec       = { containers = [{ name = "web", image = "ghcr.io/example/search/web:1" }] }
    }).allowed
    error_message = "The image of another team is admitted."
  }
}
