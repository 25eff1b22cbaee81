"""This package deletes what has expired, and erases patients."""
