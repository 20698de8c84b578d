"""From a scenario to its tables: curves, capacity, the access protocol and recordings."""
