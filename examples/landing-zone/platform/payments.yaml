namespaces:
  adopt: [ledger]
environment:
  - name: prod
    quota: medium # A second budget, for production alone.
