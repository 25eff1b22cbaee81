"""This package checks a lesion against its images: where it lies, and whether it is sound."""
