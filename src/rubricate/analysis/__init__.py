"""From scores to summaries, comparisons and decisions."""
