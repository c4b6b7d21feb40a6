"""Execution: the workflow scheduler, agents, worker processes and their proxy."""
