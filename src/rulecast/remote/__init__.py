"""A fit on rows that stay in Spark, DuckDB or Polars, which hand over a sample and sums."""
