"""Similarity, verdicts and the choice of baseline, as pure functions."""
