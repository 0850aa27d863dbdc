"""Rules on newer rows: counted, and tested against their forecasts."""
