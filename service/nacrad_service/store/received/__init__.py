"""This package stores received objects, and opens or wakes the cases that need them."""
