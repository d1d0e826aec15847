"""Traces that are spans."""
