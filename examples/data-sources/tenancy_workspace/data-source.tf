data "tenancy_workspace" "fintech" {
  name = "fintech"
}

output "allocated_cpu" {
  value = data.tenancy_workspace.fintech.allocated["requests.cpu"]
}
