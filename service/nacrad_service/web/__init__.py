"""This package serves HTTP: health, metrics, DICOMweb, the API and the console."""
