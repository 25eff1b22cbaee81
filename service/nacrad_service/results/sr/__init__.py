"""The DICOM Structured Report. docs/report.md describes its content."""
