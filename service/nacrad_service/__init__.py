"""The DICOM service, and `nacrad predict`, which does the same from files."""
