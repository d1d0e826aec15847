"""The ways in which a judge grades a case."""
