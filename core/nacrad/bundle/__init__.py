"""A model bundle holds data, never code. docs/bundle.md describes its format."""
