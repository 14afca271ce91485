resource "tenancy_template" "pull_secret" {
  name = "pull-secret"

  copy {
    kind      = "Secret"
    namespace = one(tenancy_integration_config.this.templates.copy_from)
    name      = "pull-secret"
  }
}

resource "tenancy_template_instance" "prod" {
  name     = "prod-pull-secret"
  template = tenancy_template.pull_secret.name

  selector { match_labels = { tier = "prod" } }
}
