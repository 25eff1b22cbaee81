"""This package turns fitted estimators into a bundle's manifest, graphs and reference cases."""
