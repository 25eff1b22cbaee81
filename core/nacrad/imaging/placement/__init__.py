"""This package pairs a segmentation with its series, and lays its outlines on the voxels."""
