# Each other file here is one policy for all tenants. Copy the ones that you want, or call this
# folder as a module, as ../hardened does.

terraform {
  required_providers {
    tenancy = { source = "terraform.local/tenancy/tenancy" }
  }
}
