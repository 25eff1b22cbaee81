"""pyradiomics' features, under its names and with its values, from compiled kernels."""
