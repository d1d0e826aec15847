"""Results as people read them: terminal, HTML and spreadsheets."""
