# Runs the suites in evals/ and compares each case with the base branch's baseline.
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
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2 # the base too, which the input `bisect` needs
          persist-credentials: false
      - uses: OWNER/driftgate@v1
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
