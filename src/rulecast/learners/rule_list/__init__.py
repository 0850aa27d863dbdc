"""Ordered rules, of which the first that holds decides."""
