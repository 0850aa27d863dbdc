"""A list or a policy that was drafted on a sample, finished on all the rows of a large table."""
