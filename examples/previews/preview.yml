# A namespace for each pull request. Copy this to .github/workflows/ in the application's repository.
name: Preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read

# One run at a time for each pull request, so that a late deployment cannot follow its deletion.
concurrency: preview-${{ github.event.number }}

env:
  NUMBER: ${{ github.event.number }}
  KUBECONFIG: ${{ github.workspace }}/.kubeconfig

jobs:
  preview:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7

      # Install `tenancy` and `kubectl` before this step.
      - name: Log in
        env:
          # An identity that is an owner in the tenant's self-service namespaces, and nowhere else.
          CONTENT: ${{ secrets.PREVIEW_KUBECONFIG }}
        run: |
          umask 077
          printf '%s' "$CONTENT" > "$KUBECONFIG"

      - name: Deploy
        id: deploy
        if: github.event.action != 'closed'
        run: |
          namespace=$(tenancy namespace create "pr-$NUMBER" --label "pull-request=$NUMBER" --timeout 2m)
          kubectl apply --namespace "$namespace" --filename deploy/

      - name: Delete
        id: delete
        if: github.event.action == 'closed'
        run: tenancy namespace delete "pr-$NUMBER"
