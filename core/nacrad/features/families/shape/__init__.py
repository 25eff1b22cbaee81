"""This package computes the shape features, in three dimensions and in two."""
