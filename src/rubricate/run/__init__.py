"""The streaming loop that turns cases into scores."""
