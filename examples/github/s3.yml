# Keeps baselines in S3, with short-lived credentials. A pull request's code runs in this job,
# so it gets a role that can only read.
name: driftgate

on:
  pull_request:
  merge_group:
  push:
    branches: [main, master] # every branch that pull requests go into
  workflow_dispatch:
  workflow_call: # by driftgate-weekly.yml

permissions: {}

# A new push cancels its pull request's older run. Any other run may save baselines, so it
# gets a group of its own and is never cancelled.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  driftgate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # the code and its history
      actions: read # artifacts of earlier runs
      pull-requests: write # the comment
      issues: write # the label that shows a lost store
      id-token: write # the AWS role
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2 # the base too, which the input `bisect` needs
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        # A fork gets no OIDC token, so it reads the store's backup. Dependabot does the same.
        if: >-
          github.event_name != 'pull_request'
          || (github.event.pull_request.head.repo.full_name == github.repository
          && github.event.pull_request.user.login != 'dependabot[bot]')
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: >-
            ${{ (github.event_name == 'pull_request' || github.event_name == 'merge_group')
            && vars.DRIFTGATE_READ_ROLE || vars.DRIFTGATE_WRITE_ROLE }}
      - uses: OWNER/driftgate@v1
        with:
          store: s3://${{ vars.DRIFTGATE_BUCKET }}/driftgate.db
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
