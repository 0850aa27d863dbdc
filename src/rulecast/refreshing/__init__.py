"""The fewest changes that bring a model up to date."""
