"""This package reports how the service and its models are doing."""
