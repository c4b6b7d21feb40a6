"""Chooses what answers a run's model calls, and keeps them afterwards."""
