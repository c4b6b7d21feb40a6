# Runs the S3 gate every week, to notice a model that changed. Save it as driftgate-weekly.yml.
# Keep `schedule` out of the gate's own file: after 60 idle days, GitHub disables a public
# repository's scheduled workflows, and a required check that is disabled blocks every merge.
name: driftgate weekly

on:
  schedule:
    - cron: "17 5 * * 1"

permissions: {}

jobs:
  weekly:
    uses: ./.github/workflows/driftgate.yml # zizmor: ignore[self-repository]
    secrets: inherit # zizmor: ignore[secrets-inherit] the gate reads them on every push too
    permissions: # all that the gate's jobs ask for
      contents: read
      actions: read
      pull-requests: write
      issues: write
      id-token: write
