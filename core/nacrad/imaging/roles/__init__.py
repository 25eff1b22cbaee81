"""This package finds a lesion's images by sequence, phase and time point."""
