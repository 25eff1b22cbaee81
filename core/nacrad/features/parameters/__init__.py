"""Extraction parameters say which features are measured, and how."""
