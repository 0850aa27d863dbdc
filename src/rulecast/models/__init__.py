"""Estimators, `find_rules` and `audit`."""
