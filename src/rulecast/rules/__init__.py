"""Conditions, rules and models as plain data that scores with NumPy, prints and saves."""
