"""The random-access protocol over time, its slots decided by a rule, a receiver or a table of its rates."""
