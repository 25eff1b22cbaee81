"""These selectors choose the columns that a classifier is given."""
