"""Baselines in SQLite, and how copies of the file are kept in step."""
