"""These classifiers are neither trees nor support vector machines."""
