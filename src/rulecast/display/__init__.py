"""Numbers, names and tables as text and HTML. It knows nothing of rules or models."""
