"""Every kind of detector, and how one is prepared. Start at `kinds.py`."""
