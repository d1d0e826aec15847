"""Traces that are lists of messages."""
