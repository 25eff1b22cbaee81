"""These steps prepare an image and its mask before any feature is measured."""
