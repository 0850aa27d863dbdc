"""A model on new rows, wherever they lie: in memory, in files or in Spark."""
