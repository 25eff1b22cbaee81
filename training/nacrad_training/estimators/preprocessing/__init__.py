"""These steps rescale columns, and balance the classes."""
