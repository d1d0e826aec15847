"""Intervals and estimates."""
