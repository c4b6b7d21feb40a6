name: driftgate on the host
description: driftgate without a container, for agents that need the job's Python, Node or localhost.
branding:
  icon: git-pull-request
  color: green

inputs:
  command:
    description: >-
      `run` checks the suites, `bless` moves baselines or accepts a pull request's changes,
      and `merge` joins the shards of this workflow run into one.
    default: run
  paths:
    description: >-
      Suites, scripts and folders of them. Separate any list by spaces, commas or lines, and quote
      a name that holds one of those.
    default: evals
  working-directory:
    description: The folder that paths are relative to and that your code runs in.
    default: .
  store:
    description: >-
      Where baselines live: `cache` for the Actions cache, `s3://bucket/key`, or the path of a file.
    default: cache
  parallel:
    description: How many cases run at once.
    default: "4"
  timeout:
    description: Seconds that one case may take.
    default: "600"
  strict-baseline:
    description: >-
      Fail a case that has no baseline, until it is accepted or blessed.
    default: "false"
  regression-threshold:
    description: >-
      How far a script's pass rates may fall below their baseline, from 0 to 1. By default, not at all.
  weakened:
    description: >-
      What a removed case or assert, or a looser threshold, does to the check:
      `fail` until it is accepted, or only `warn`.
    default: fail
  replay:
    description: A fixture that answers every model call, so that no key is needed.
  record:
    description: >-
      Keep the model calls in the bundle. With `false`, a red check cannot be reproduced without a
      key, and no answers are stored for reuse or to find a cause.
    default: "true"
  record-hosts:
    description: >-
      Services whose calls are recorded and replayed too, such as those of a tool.
  volatile:
    description: >-
      Regular expressions, one on each line, for dates and ids in a script's requests that a
      replay is to ignore.
  reuse:
    description: >-
      Give an unchanged request the answer that the base's run got, or an earlier run of the pull
      request. `auto` does so for the public hosts of known providers, and `true` for any host.
      `false` never does, and stores no answers.
    default: auto
  stop-early:
    description: >-
      On pull requests and in a merge queue, stop drawing samples once a fall in the pass rate is
      no longer plausible. A run that is red, or has something to accept, draws them all.
    default: "true"
  max-cost:
    description: >-
      US dollars after which the job starts no more model calls. Each shard has a limit of its own.
  bisect:
    description: >-
      US dollars that a red check may spend to prove which edit broke it. It runs mixes of the
      change's edits, and needs `fetch-depth: 2` on the checkout.
  python:
    description: >-
      The Python that runs your code, as a version such as `"3.12"` or as a path. By default, the
      job's on the host, and in the container the version that actions/setup-python chose, or 3.13.
  install:
    description: >-
      Your code's dependencies, as pip arguments. `auto` takes uv.lock, else requirements.txt, else
      pyproject.toml, and `""` installs nothing, which is the host Action's default.
    default: ""
  comment:
    description: Keep one comment with the result on the pull request.
    default: "true"
  retention-days:
    description: >-
      How long bundles and reports are kept. After that, a check must run again to be accepted.
    default: "14"
  cases:
    description: >-
      Only these cases, each as its id or as `suite:id`.
  tags:
    description: Only the cases with one of these tags.
  pr:
    description: With `bless`, the number of the pull request whose changes to accept.
  sha:
    description: With `pr`, the head commit that was reviewed. A head that has moved is refused.
  reason:
    description: With `bless`, why the baselines move. It is kept in their history.
  restore:
    description: With `bless`, the id of an old version to make current again. Nothing runs.
  shard:
    description: >-
      Run part `I/N` of the cases, and leave the verdict, the comment and the store to `merge`.
  name:
    description: >-
      Gives this gate its own cache store, artifacts and comment. By default it comes from
      `working-directory`.
  image:
    description: >-
      The image that reports name in the command that reproduces a run. A release names its own.
    default: ""
  github-token:
    description: >-
      The token for the comment, the history and the artifacts of other runs.
    default: ${{ github.token }}

outputs:
  verdict:
    description: One of `pass`, `fail` and `error` (no verdict).
  passed:
    description: How many cases passed.
  failed:
    description: How many cases failed.
  no-baseline:
    description: How many cases had no baseline.
  report:
    description: >-
      The path of the HTML report, from the workspace.
  results:
    description: >-
      The path of results.json, from the workspace.
  report-url:
    description: The address of the uploaded HTML report.
  baseline-version:
    description: >-
      The id of the baseline version that this step made, or else of the newest that it used.

runs:
  using: node24
  main: main.js
