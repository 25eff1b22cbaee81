"""This package stores results, and what each destination has of them."""
