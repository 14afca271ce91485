# Copy this to .github/workflows/, and report.jq beside the configuration.
name: Drift

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: opentofu/setup-opentofu@v2
        with:
          tofu_wrapper: false # The wrapper hides the exit status.

      # Until the provider is in a registry, install it before this step.
      - name: Initialise
        run: tofu init -input=false

      - name: Plan
        id: plan
        env:
          # An identity that has the ClusterRole tenancy-plan, and so can change nothing.
          KUBE_HOST: ${{ vars.KUBE_HOST }}
          KUBE_CLUSTER_CA_CERT_DATA: ${{ vars.KUBE_CA }}
          KUBE_TOKEN: ${{ secrets.TENANCY_PLAN_TOKEN }}
        run: |
          status=0
          tofu plan -detailed-exitcode -input=false -lock=false -out=plan.bin || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          # 1 means that the cluster could not be read, which is not the same as clean.
          test "$status" = 0 || test "$status" = 2

      - name: Report
        id: report
        if: steps.plan.outputs.status == '2'
        run: |
          tofu show -json plan.bin > plan.json
          jq --raw-output --from-file report.jq plan.json | tee -a "$GITHUB_STEP_SUMMARY"
          exit 1
