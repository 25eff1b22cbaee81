"""This package reads DICOM files, and describes each image as a slice."""
