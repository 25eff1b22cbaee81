"""This package turns a table of features and outcomes into a validated bundle."""
