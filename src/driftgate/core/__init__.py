"""Diagnostics, secrets and the small helpers that every layer uses."""
