"""Use cases: find, execute, compare, store, publish."""
