"""The frame that judges every recipe: folds, figures, intervals and tests."""
