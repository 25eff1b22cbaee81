"""The card shows the result as one picture, for viewers that do not show the report."""
