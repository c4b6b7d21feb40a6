"""Turns an evaluate script into cases that can run."""
