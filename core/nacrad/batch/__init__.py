"""This package finds the cases of a cohort, and measures or maps each of them."""
