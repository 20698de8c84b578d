"""The receiver on a user's own matrix."""
