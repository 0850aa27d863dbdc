"""The combinatorial theory of overfitting."""
