"""This package validates every recipe alike, with the same folds, figures, intervals and tests."""
