"""How a table's rows depend on each other: as copies, in groups, or through time."""
