"""This package grows one drawn slice into a volume, and writes that as a DICOM SEG for review."""
