"""This package reads and writes tables, and names the columns of a feature table."""
