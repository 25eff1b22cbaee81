"""This package turns a researcher's tables into one row of numbers and one label per patient."""
