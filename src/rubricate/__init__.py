"""Grade the output of models and agents against rubrics, with any judge."""
