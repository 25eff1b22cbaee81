"""This package builds the DICOM Structured Report. docs/report.md describes its content."""
