"""This package reports to people and programs. No report in a bundle names a patient."""
