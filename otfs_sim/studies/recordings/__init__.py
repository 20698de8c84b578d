"""Frames out to other tools, and their recordings in."""
