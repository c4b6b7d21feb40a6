"""Tries each case as often as its verdict needs."""
