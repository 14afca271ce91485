resource "tenancy_quota" "small" {
  name = "TEAM"
  hard = { pods = 50 }
}

resource "tenancy_template" "login" {
  name = "login"

  parameter { name = "PASSWORD" }
  sensitive_manifests = ["{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: '$${PASSWORD}'}}"]
}

resource "tenancy_template" "editors" {
  name        = "editors"
  scope       = "tenant"
  go_template = <<-GO
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: { name: editors, namespace: {{ .TENANT }}-dev }
    roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
    subjects:
    {{- range .EDITOR_GROUPS }}
      - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ . }} }
    {{- end }}
  GO
}

resource "tenancy_template" "support" {
  name = "support"
  manifests = [<<-YAML
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: { name: support }
    roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
    subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: helpdesk }]
  YAML
  ]
}

resource "tenancy_template" "auditors" {
  name = "auditors"

  parameter {
    name       = "GROUP"
    validation = "^(audit|consultants)$"
  }
  manifests = [<<-YAML
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: { name: auditors }
    roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
    subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: "$${GROUP}" }]
  YAML
  ]
}
