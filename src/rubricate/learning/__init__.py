"""From people's labels to a standard, with a measure of what it gains."""
