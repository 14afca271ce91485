terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}

provider "tenancy" {} # KUBE_CONFIG_PATH names the cluster

resource "tenancy_quota" "small" {
  name = "small"
  hard = { pods = 20 }
}

# People only look at production. The pipeline changes it, with a token from:
#   tenancy kubeconfig payments-prod/deployer --duration 15m
resource "tenancy_tenant" "payments" {
  name  = "payments"
  quota = tenancy_quota.small.name

  access_control {
    viewers { groups = ["payments-dev"] }

    binding {
      name       = "pipeline"
      roles      = ["deployer-token"]
      groups     = ["pipelines"]
      namespaces = ["prod"]
    }
  }
  namespaces { with_tenant_prefix = ["prod"] }

  account {
    name = "deployer"
    role = "editor"
  }
  template { name = tenancy_template.deployer_token.name }
}

# The right to get a token of that one account, and nothing else.
resource "tenancy_template" "deployer_token" {
  name = "deployer-token"
  manifests = [yamlencode({
    apiVersion = "rbac.authorization.k8s.io/v1"
    kind       = "Role"
    metadata   = { name = "deployer-token" }
    rules = [{
      apiGroups     = [""]
      resources     = ["serviceaccounts/token"]
      resourceNames = ["deployer"]
      verbs         = ["create"]
    }]
  })]
}
