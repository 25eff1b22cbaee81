"""This package turns an analysis into a Structured Report, a card and a record."""
