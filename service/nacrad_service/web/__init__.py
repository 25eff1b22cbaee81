"""HTTP: health, metrics and DICOMweb."""
