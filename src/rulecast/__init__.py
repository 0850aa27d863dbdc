"""Short if-then rules from a table, each with a forecast of how it will hold on new data."""
