"""This package reads the body around a lesion, to tell whether that lies in a breast."""
