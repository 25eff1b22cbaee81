"""This package reads SEG and RTSTRUCT objects, and says which segments are lesions."""
