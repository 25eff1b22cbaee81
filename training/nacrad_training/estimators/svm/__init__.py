"""This package holds the support vector machines, and the searches that tune them."""
