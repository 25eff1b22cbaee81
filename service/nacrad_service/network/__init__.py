"""DICOM and DICOMweb on the wire."""
