"""Tokens, prices, caps and dry runs."""
