# For `cargo xtask alerts`. Tenant a is in trouble in every way, and tenant b in none.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'tenancy_leader{pod="1"}', values: 1+0x30 0+0x30 }
      - { series: 'tenancy_leader{pod="2"}', values: 0+0x60 }
      - { series: 'tenancy_failures_total{task="repair"}', values: 0+1x60 }
      - { series: 'tenancy_failures_total{task="resync"}', values: 0+0x45 1+0x15 }
      - { series: 'tenancy_drift_objects{tenant="a"}', values: 1+0x60 }
      - { series: 'tenancy_drift_objects{tenant="b"}', values: 0+0x60 }
      - { series: 'tenancy_repairs_total{tenant="a"}', values: 0+5x60 }
      - { series: 'tenancy_repairs_total{tenant="b"}', values: 0+0x40 300+0x20 }
      - { series: 'tenancy_quota_hard{tenant="a",namespace="a",resource="pods"}', values: 20+0x60 }
      - { series: 'tenancy_quota_used{tenant="a",namespace="a",resource="pods"}', values: 19+0x60 }
      - { series: 'tenancy_quota_hard{tenant="b",namespace="b",resource="pods"}', values: 0+0x60 }
      - { series: 'tenancy_quota_used{tenant="b",namespace="b",resource="pods"}', values: 1+0x60 }
      - { series: 'tenancy_expiry_timestamp_seconds{tenant="a",kind="exception",name="soon"}', values: 607200+0x60 }
      - { series: 'tenancy_expiry_timestamp_seconds{tenant="b",kind="exception",name="later"}', values: 700000+0x60 }
      - { series: 'tenancy_expiry_timestamp_seconds{tenant="b",kind="exception",name="ended"}', values: 0+0x60 }
      - { series: 'tenancy_expiry_timestamp_seconds{tenant="b",kind="binding",name="support"}', values: 9000+0x60 }
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="TenancyReconcileFailing"}', value: 1 }]
      - eval_time: 50m
        expr: count by (alertname, tenant, task) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="TenancyReconcileDown"}', value: 1 }
          - { labels: '{alertname="TenancyReconcileFailing",task="repair"}', value: 1 }
          - { labels: '{alertname="TenancyDriftNotRepaired",tenant="a"}', value: 1 }
          - { labels: '{alertname="TenancyRepairsRepeated",tenant="a"}', value: 1 }
          - { labels: '{alertname="TenancyQuotaAlmostFull",tenant="a"}', value: 1 }
          - { labels: '{alertname="TenancyExceptionEndsSoon",tenant="a"}', value: 1 }
