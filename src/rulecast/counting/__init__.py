"""A model on labelled rows, in memory, in files or in Spark: totals, and their noise."""
