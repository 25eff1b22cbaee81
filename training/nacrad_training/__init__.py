"""From a table of features and outcomes to a validated bundle."""
