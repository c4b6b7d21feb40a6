# Runs both gates of a monorepo every week. Save it as driftgate-weekly.yml.
# Keep `schedule` out of the gate's own file: after 60 idle days, GitHub disables a public
# repository's scheduled workflows, and a required check that is disabled blocks every merge.
name: driftgate weekly

on:
  schedule:
    - cron: "17 5 * * 1"

permissions: {}

jobs:
  billing:
    uses: ./.github/workflows/monorepo-billing.yml # zizmor: ignore[self-repository]
    secrets: inherit # zizmor: ignore[secrets-inherit] the gate reads them on every push too
    permissions: # all that the gate's jobs ask for
      contents: read
      actions: read
      pull-requests: write
      issues: write

  search:
    uses: ./.github/workflows/monorepo-search.yml # zizmor: ignore[self-repository]
    secrets: inherit # zizmor: ignore[secrets-inherit] the gate reads them on every push too
    permissions: # all that the gate's jobs ask for
      contents: read
      actions: read
      pull-requests: write
      issues: write
