# Comments on each pull request with what its apply would do. Copy this to .github/workflows/.
name: Plan

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  plan:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      # An identity that has the ClusterRole tenancy-plan, and so can change nothing.
      KUBE_HOST: ${{ vars.KUBE_HOST }}
      KUBE_CLUSTER_CA_CERT_DATA: ${{ vars.KUBE_CA }}
      KUBE_TOKEN: ${{ secrets.TENANCY_PLAN_TOKEN }}
    steps:
      - uses: actions/checkout@v7
      - uses: opentofu/setup-opentofu@v2
        with:
          tofu_wrapper: false # The wrapper adds its own lines to the JSON.

      # Install the provider and `tenancy` before this step.
      - name: Plan
        run: |
          tofu init -input=false
          tofu plan -input=false -lock=false -out=plan.bin

      # The JSON of a plan has its secrets in plain text, so it goes into no file.
      - name: Describe
        shell: bash
        run: tofu show -json plan.bin | tenancy diff --plan - -o markdown > comment.md

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
