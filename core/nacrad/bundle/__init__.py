"""Model bundles: data, never code. docs/bundle.md describes the format."""
