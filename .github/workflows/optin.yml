name: Opt-in tests

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  optin:
    runs-on: ubuntu-latest # which has Docker and npm
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          environment-name: seaweedfs
          create-args: --channel conda-forge seaweedfs
      - name: Put SeaweedFS, and nothing else of its environment, on the PATH
        run: sudo ln -s "$MAMBA_ROOT_PREFIX/envs/seaweedfs/bin/weed" /usr/local/bin/weed
      - run: tests/run -m optin

  floors:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Test with the oldest versions that pyproject.toml allows
        run: tests/run
        env:
          UV_RESOLUTION: lowest-direct
