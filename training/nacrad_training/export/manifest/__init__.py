"""This package builds a bundle's manifest and its reference cases."""
