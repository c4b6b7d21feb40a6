"""Runs the `@evaluate` blocks of a script, and is the `ev` that they are given."""
