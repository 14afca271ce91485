access_control:
  owners: { groups: [search-leads] }
namespaces:
  with_tenant_prefix: [dev]
