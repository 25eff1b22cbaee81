"""This package turns a segmentation and its images into findings, with no socket or database."""
