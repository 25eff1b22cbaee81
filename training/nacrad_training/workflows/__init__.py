"""Each workflow does the work of one command, from a cohort to its files."""
