"""Judges: cache, then budget, then pacing, then a provider."""
