"""A result leaves here: it is sent to each destination until that accepts it."""
