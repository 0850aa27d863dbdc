"""A model from text: printed rules, perhaps edited, or SQL conditions."""
