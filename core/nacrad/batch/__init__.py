"""Whole cohorts: finding their cases, and measuring or mapping each."""
