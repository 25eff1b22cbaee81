"""This package is the DICOM service. `nacrad predict` runs the same analysis on files."""
