"""Tables, traces and rubric files, read into core values."""
