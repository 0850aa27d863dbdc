"""Conditions, rules and models as plain data, and their forms: text, JSON, SQL."""
