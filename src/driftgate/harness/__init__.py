"""Runs inside the user's Python, on the standard library alone."""
