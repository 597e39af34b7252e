"""Filter methods, which rank features from the training data without a search."""
