# `host_validation_config` judges the host fields. These annotations publish a host too.
resource "tenancy_policy" "host_annotations" {
  name  = "host-annotations"
  kinds = ["Service", "Ingress"] # add any route kinds that your external-dns reads

  rule {
    expression = <<-CEL
      ['hostname', 'internal-hostname'].all(key,
        object.metadata.?annotations[?'external-dns.alpha.kubernetes.io/' + key].orValue('')
          .split(',').all(host,
            host.trim() == '' || host.trim().endsWith('.' + variables.tenant + '.example.org')))
    CEL
    message    = "external-dns may publish only names under <your tenant>.example.org"
  }

  rule {
    expression = <<-CEL
      object.metadata.?annotations.orValue({}).all(key,
        !key.matches('/(server-alias|server-alias-regex|server-snippet|from-to-www-redirect)$'))
    CEL
    message    = "list each host in the Ingress's rules, and not in an annotation of its controller"
  }
}
