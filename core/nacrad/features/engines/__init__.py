"""The engines measure one image, or a case's several images by role."""
