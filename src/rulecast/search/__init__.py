"""Finding one rule, in every lane at once, and forecasting how it will hold."""
