"""This package stores what follows from other facts, so that a long record is searched quickly."""
