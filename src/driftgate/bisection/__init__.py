"""Proves which edits broke a red run's cases, by rerunning them with edits undone."""
