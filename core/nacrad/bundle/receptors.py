"""The receptors are the first clinical values to be known, so they have their own variants."""

RECEPTORS = ("er", "pr", "hr", "her2")
