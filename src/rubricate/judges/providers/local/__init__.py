"""Judges whose model runs in this process."""
