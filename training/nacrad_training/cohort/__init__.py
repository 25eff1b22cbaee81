"""From the researcher's tables to one row of numbers, and one label, for each patient."""
