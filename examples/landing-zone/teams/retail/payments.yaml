description: Card payments
quota: medium
access_control:
  owners: { users: [owner@example.org] }
  editors: { groups: [payments-dev] }
namespaces:
  with_tenant_prefix: [dev, prod]
  without_tenant_prefix: [ledger]
  metadata:
    common:
      labels: { cost-center: 2040 }
environment:
  - name: prod
    namespaces: [prod]
    access_control:
      editors: { service_accounts: [ci/deployer] }
      viewers: { groups: [payments-dev] }
