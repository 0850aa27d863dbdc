"""What rules can predict: classes, or numbers."""
