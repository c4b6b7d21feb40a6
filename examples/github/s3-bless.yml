# Blesses and accepts into the S3 store. Save it as driftgate-bless.yml.
name: driftgate bless

on:
  issue_comment: # zizmor: ignore[dangerous-triggers] its job runs no code of the pull request
    types: [created]
  workflow_dispatch:
    inputs:
      pr:
        description: Pull request to accept. Leave empty to bless the chosen branch.
      sha:
        description: Its head commit that you reviewed.
      cases:
        description: Case ids. Leave empty for all.
      reason:
        description: Why the baselines move.
      restore:
        description: Instead, the id of an old version to make current again.

permissions: {}

# No concurrency group: it would drop a waiting blessing, and the store merges concurrent ones.

jobs:
  # Checks that the commenter has write access, then dispatches this workflow on the pull
  # request's base branch. It checks out no code and gets no secret.
  request:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/driftgate accept')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: write # the dispatch
      pull-requests: write # the answer
      issues: write # the reaction to the comment
    steps:
      - uses: OWNER/driftgate@v1
        with:
          command: bless

  # With `pr`, reads the results of that pull request's check and runs none of its code.
  bless:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read # the code and its history
      actions: write # the check's results, and running it again
      pull-requests: write # the answer
      issues: write # the label that shows a lost store
      id-token: write # the AWS role
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.DRIFTGATE_WRITE_ROLE }}
      - uses: OWNER/driftgate@v1
        with:
          command: bless
          pr: ${{ inputs.pr }}
          sha: ${{ inputs.sha }}
          cases: ${{ inputs.cases }}
          reason: ${{ inputs.reason }}
          restore: ${{ inputs.restore }}
          store: s3://${{ vars.DRIFTGATE_BUCKET }}/driftgate.db
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
