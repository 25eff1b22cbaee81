"""Growing one drawn slice into a volume, and writing that as a DICOM SEG for review."""
