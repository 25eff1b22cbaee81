"""This package opens outgoing DICOM associations, and sets up TLS."""
