"""Finding one rule and forecasting it."""
