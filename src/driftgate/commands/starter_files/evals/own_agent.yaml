name: starter
agent: {agent}
# An answer may be reworded, but must keep the facts of the blessed one. If your agent has tools,
# a run drafts the `actions` line that holds it to what it does as well.
unchanged: [facts]
# A model answers differently each time, so pass rates are compared.
samples: 3
cases:
  # Replace this with what your users ask, or run `driftgate import` on a log of it.
  - id: first
    {case}
