"""A model on newer rows, tested against its forecasts."""
