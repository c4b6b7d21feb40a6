"""Renderers. None of them computes a verdict."""
