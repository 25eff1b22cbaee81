"""The workers take each case that is due, and analyse it in a separate process."""
