"""The report, served on this machine, with the history of runs and labelling."""
