"""This package computes pyradiomics' features, with its names and values, in compiled kernels."""
