paths:
  # These call a gate of the repository that they are copied to. tests/packaging checks the pairs.
  "**/*-weekly.yml":
    ignore: [could not read reusable workflow file]
