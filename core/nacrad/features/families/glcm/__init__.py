"""This package computes the grey level co-occurrence features, and the means of their maps."""
