"""Paths, addresses and safe writes."""
