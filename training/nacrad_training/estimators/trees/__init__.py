"""This package holds the decision trees, and the forests and boosted models made of them."""
