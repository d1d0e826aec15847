"""One module for each kind of judge."""
