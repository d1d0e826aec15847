"""Rubric files, and the rubrics that a row carries."""
