"""This package reads clinical values and outcomes, and chooses those that apply to a lesion."""
