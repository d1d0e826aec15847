"""Each file format, read and written side by side."""
