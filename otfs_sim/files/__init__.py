"""Users' files in, and ours out."""
