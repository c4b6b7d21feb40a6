"""Finds a run's cases, and how they differ from the base's, before anything runs."""
