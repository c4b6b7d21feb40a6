"""Turns a suite file into cases that can run."""
