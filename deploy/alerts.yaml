# Alerts on the metrics of `tenancy reconcile --watch`. Load this as a rule file of Prometheus, or put
# its groups into a PrometheusRule.
groups:
  - name: tenancy
    rules:
      - alert: TenancyReconcileDown
        expr: absent(tenancy_leader == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No tenancy reconcile leads, so access does not expire and no namespace wakes.

      - alert: TenancyReconcileFailing
        expr: sum by (task) (increase(tenancy_failures_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The task {{ $labels.task }} keeps failing. The leader's log has the cause."

      - alert: TenancyDriftNotRepaired
        expr: max by (tenant) (tenancy_drift_objects) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Tenant {{ $labels.tenant }} has drift that needs an apply. See tenancy status."

      - alert: TenancyRepairsRepeated
        expr: sum by (tenant) (increase(tenancy_repairs_total[15m])) > 10
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Something keeps changing the objects of tenant {{ $labels.tenant }}."

      - alert: TenancyQuotaAlmostFull
        expr: |
          max by (tenant, namespace, resource) (tenancy_quota_used / (tenancy_quota_hard > 0)) > 0.9
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.namespace }} uses over 90% of its {{ $labels.resource }}."

      - alert: TenancyExceptionEndsSoon
        expr: |
          min by (tenant, name) (tenancy_expiry_timestamp_seconds{kind="exception"}) - time() > 0 < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The exception {{ $labels.name }} of tenant {{ $labels.tenant }} ends within a week. tenancy status shows what uses it."
