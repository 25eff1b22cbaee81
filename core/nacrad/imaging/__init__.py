"""This package reads DICOM, NIfTI and NRRD files as images and regions in patient space."""
