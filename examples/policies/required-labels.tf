# Dashboards and cost reports group pods by this label.
resource "tenancy_policy" "required_labels" {
  name  = "required-labels"
  kinds = ["Pod"]

  rule {
    expression = "variables.pod.metadata.?labels[?'app.kubernetes.io/name'].orValue('') != ''"
    message    = "give the pods the label app.kubernetes.io/name"
  }
}
