"""This package holds images on regular grids, and moves them between grids."""
