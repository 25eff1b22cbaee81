"""This package stores each case's state, its results and its scores."""
